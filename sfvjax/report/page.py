"""`report.html`, one page that needs nothing outside itself; a result in a notebook; and a sweep's chart.

The summary, the sources and every plot are filled in here, from `templates/`. The scripts in `templates/scripts/` show
the answers, the queue and the audit, from the data of `contents`. Users' text is always escaped.
"""

import base64
import dataclasses
import hashlib
import re
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
import msgspec
import polars as pl

from sfvjax._util.catalogue import PARTS
from sfvjax._util.parts import name_of
from sfvjax._util.wording import counted, shortened
from sfvjax.fusion.folds import HeldOut
from sfvjax.fusion.fused import Fused
from sfvjax.fusion.model_file import stored_form
from sfvjax.io.paths import without_folders
from sfvjax.io.tables.auxiliary import StoredTable
from sfvjax.report.contents import MOST_CLAIMS, Contents
from sfvjax.report.doubts import SORT_DECIMALS
from sfvjax.report.figures import Figures
from sfvjax.report.quality import USUAL_CONFIDENCE, held_out_answers, quality, tradeoff
from sfvjax.report.summary import summary

SHEET = "SHEET"  # In a command, this stands for the name of the sheet that the page downloads.
AUDITED_ENTITIES = 100  # In the page, unless an audit is asked for. A person may stop after any of them.
MOST_SOURCES = 5000
MOST_COPIES = 4
MOST_NOTES = 20
NOTEBOOK_ROWS = 10
MOST_CHARACTERS = 60
_LONGEST_LABEL = 90
_LEAST_DECIMAL = 0.001  # A smaller number would show as 0.
_ILLEGAL_IN_XML = r"[\x00-\x1f\ufffe\uffff]"
# They become one module, in which each may use those before it.
_SCRIPTS = ("dom", "data", "search", "work", "sheet", "text", "slot", "editing", "wholes", "answers", "queue", "main")


def render(
    contents: Contents,
    *,
    title: str,
    commands: Mapping[str, str] | None,
    sources: pl.DataFrame,
    notes: Sequence[str],
    scores: Mapping[str, Any],
    held_out: HeldOut | None,
    figures: Figures,
) -> str:
    """The page as HTML. The same arguments give the same text.

    Args:
        title, commands: As for `Result.write`.
        sources: The content of `sources.csv`.
        scores: What `Result.score` returns.
        held_out: The labels that the decision was tested on, if it was.
    """
    fused, evaluation = contents.doubts.fused, contents.evaluation
    parts = {group: _describe(getattr(fused.model, group)) for group in PARTS}
    if types := fused.model.types:
        parts["types"] = ", ".join(f"{slot}: {name_of(types[slot])}" for slot in sorted(types))
    data = contents.as_data() | {"commands": commands, "sheetName": SHEET}
    return _fill(
        "report.html",
        title=title,
        summary=summary(fused, contents.view, scores),
        view=contents.view,
        size={"held": len(contents.slots), "slots": fused.totals.slots, "limit": MOST_CLAIMS},
        queued=len(contents.tasks["review"].slot),
        parts=parts,
        notes=_shown(notes),
        note_count=len(notes),
        sources=_ranked(sources),
        tested=None if held_out is None else _tested(held_out, fused),
        figures=figures.for_page(),
        quality=None if evaluation is None else quality(fused.inference.claimed, scores, evaluation),
        data=msgspec.json.encode(data).decode().replace("<", r"\u003c"),  # So no text can end the script element.
        script=_script(),
        script_hash=base64.b64encode(hashlib.sha256(_script().encode()).digest()).decode(),
    )


def render_for_notebook(fused: Fused, notes: Sequence[str]) -> str:
    return _fill(
        "notebook.html",
        summary=fused.totals.headline(),
        notes=_shown(notes),
        answers=fused.answers.head(NOTEBOOK_ROWS).to_dicts(),
        count=len(fused.answers),
    )


def bar_chart(title: str, bars: Sequence[tuple[str, float | str]]) -> str:
    """An SVG file with a bar on a scale of 0 to 1 for each label, or a word in its place."""
    labelled = [(shortened(re.sub(_ILLEGAL_IN_XML, " ", label), _LONGEST_LABEL), value) for label, value in bars]
    plots: Any = _environment().get_template("plots.html").module
    return str(plots.bar_chart(title, labelled))


@cache
def _script() -> str:
    folder = files("sfvjax.report") / "templates" / "scripts"
    return "\n".join((folder / f"{name}.js").read_text(encoding="utf-8") for name in _SCRIPTS)


def _shown(notes: Sequence[str]) -> list[str]:
    return [without_folders(note) for note in notes[:MOST_NOTES]]


def _tested(held_out: HeldOut, fused: Fused) -> dict[str, Any] | None:
    confidence = getattr(held_out.method.decision, "confidence", USUAL_CONFIDENCE)
    return tradeoff(held_out_answers(held_out.candidates, fused.model.decision), confidence)


def _ranked(sources: pl.DataFrame) -> dict[str, Any]:
    """The best sources, each with a few of its near-copies if the evidence looked for those."""
    estimated = {"support", "precision", "family"}.issubset(sources.columns)
    keys = ["precision", "support"] if estimated else ["weight", "agreement"]
    ranked = sources.sort(pl.col(keys).round(SORT_DECIMALS), descending=True, nulls_last=True, maintain_order=True)
    rows = ranked.head(MOST_SOURCES).to_dicts()
    families: dict[Any, list[str]] = {}
    if "family" in sources:
        families = dict(sources.drop_nulls("family").group_by("family").agg("source").iter_rows())
    for row in rows:
        family = families.get(row.get("family"), [row["source"]])
        copies = [name for name in family[: MOST_COPIES + 1] if name != row["source"]]
        row |= {"copies": copies[:MOST_COPIES], "copy_count": len(family) - 1}
    shown = {"measured": "measured_precision" in sources, "sampled": sources["consistency"].count() > 0}
    return {"rows": rows, "count": len(sources), "estimated": estimated, **shown}


def _describe(part: Any) -> str:
    """A part's name and its plain settings. A `repr` could hold a whole table, or a memory address."""
    if isinstance(part, tuple):
        return ", ".join(map(_describe, part)) or "none"
    part = stored_form(part)
    fields = dataclasses.fields(part) if dataclasses.is_dataclass(part) else ()
    settings = []
    for field in fields:
        value = getattr(part, field.name, None) if field.repr else None
        if isinstance(value, bool):
            settings.append(field.name if value else f"no {field.name}")
        elif isinstance(value, float):
            settings.append(f"{field.name}={value:.3g}")
        elif isinstance(value, int | str):
            settings.append(f"{field.name}={without_folders(str(value))}")
        elif isinstance(value, StoredTable):
            settings.append(counted(len(value.rows), "row"))
        elif isinstance(value, Mapping) and value:
            settings.append(f"{field.name}: {len(value):,} given")
    return f"{name_of(part)} ({', '.join(settings)})" if settings else name_of(part)


def _fill(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sfvjax.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(short=_short, ends=_ends, decimal=_decimal, figure=_figure, whole="{:,}".format)
    environment.filters.update(counted=counted)
    return environment


def _short(text: str, limit: int = MOST_CHARACTERS) -> str:
    return shortened(text, limit)


def _ends(text: str, limit: int) -> str:
    """Names of sources often differ only in their last part, so the middle goes."""
    return text if len(text) <= limit else f"{text[: (limit - 1) // 2]}\N{HORIZONTAL ELLIPSIS}{text[-(limit // 2) :]}"


def _decimal(number: float | None, places: int = 3) -> str:
    return "\N{EN DASH}" if number is None else f"{number:z.{places}f}"


def _figure(number: float | None) -> str:
    """As `_decimal`, for a number of any size."""
    return f"{number:z.3g}" if number and abs(number) < _LEAST_DECIMAL else _decimal(number)
