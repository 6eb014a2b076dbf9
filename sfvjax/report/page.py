"""Fill the page's template."""

import dataclasses
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

import polars as pl

from sfvjax.metrics.evaluation import Evaluation
from sfvjax.report.contested import contested
from sfvjax.report.quality import quality

if TYPE_CHECKING:
    from jinja2 import Template

    from sfvjax.pipeline.result import Result

MOST_SOURCES = 100
MOST_COPIES = 4
MOST_NOTES = 20
MOST_CHARACTERS = 60


def render(result: "Result", scores: Mapping[str, Any] | None = None, evaluation: Evaluation | None = None) -> str:
    """The page as HTML. The same arguments give the same text.

    Args:
        scores: What `Result.score` returns.
        evaluation: What the scores were measured on. Without it, the page has nothing about gold.
    """
    return _template().render(
        summary=repr(result),
        parts={name: _describe(part) for name, part in vars(result.model).items()},
        notes=result.notes[:MOST_NOTES],
        note_count=len(result.notes),
        sources=_ranked(result.sources),
        contested=contested(result),
        slot_count=len(result._table.slots),
        quality=None if evaluation is None else quality(result._table, scores or {}, evaluation),
    )


@cache
def _template() -> "Template":
    import jinja2  # Only a run that writes a report pays for this.

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sfvjax.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(short=_short, decimal=_decimal, whole="{:,}".format)
    return environment.get_template("report.html")


def _short(text: str, most: int = MOST_CHARACTERS) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def _decimal(number: float | None, places: int = 3) -> str:
    return "\N{EN DASH}" if number is None else f"{number:z.{places}f}"


def _ranked(sources: pl.DataFrame) -> dict[str, Any]:
    """The best sources, each with a few of its near-copies."""
    pooled = "support" in sources.columns
    keys = ["support"] if pooled else ["weight", "agreement"]
    ranked = sources.sort(pl.col(keys).round(9), descending=True, nulls_last=True, maintain_order=True)
    rows = ranked.head(MOST_SOURCES).to_dicts()
    for row in rows:
        copies = pl.Series(dtype=pl.String)
        if row.get("family") is not None:
            family = sources["source"].filter(sources["family"] == row["family"])
            copies = family.filter(family != row["source"])
        row |= {"copies": list(copies[:MOST_COPIES]), "copy_count": len(copies)}
    return {"rows": rows, "count": len(sources), "pooled": pooled}


def _describe(part: Any) -> str:
    """A part's name and its plain settings. A `repr` could hold a whole table, or a memory address."""
    if isinstance(part, tuple):
        return ", ".join(map(_describe, part)) or "none"
    name = getattr(part, "__name__", type(part).__name__)
    fields = dataclasses.fields(part) if dataclasses.is_dataclass(part) else ()
    settings = []
    for field in fields:
        value = getattr(part, field.name, None) if field.repr else None
        if isinstance(value, bool):
            settings.append(field.name if value else f"no {field.name}")
        elif isinstance(value, float):
            settings.append(f"{field.name}={value:.3g}")
        elif isinstance(value, int | str):
            settings.append(f"{field.name}={value}")
        elif isinstance(value, Mapping) and value:
            settings.append(f"{field.name}: {len(value):,} given")
    return f"{name} ({', '.join(settings)})" if settings else name
