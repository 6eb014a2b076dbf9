"""The job behind `python -m sfvjax.run`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl
from omegaconf import DictConfig, OmegaConf

from sfvjax._util.catalogue import PARTS
from sfvjax._util.wording import counted
from sfvjax.cli import display
from sfvjax.cli.launch import build, given_keys, out_folder, plain, was_given
from sfvjax.cli.presets import given_preset
from sfvjax.cli.settings import as_yaml
from sfvjax.data.claims import Claims
from sfvjax.data.reading import Reading
from sfvjax.errors import SettingError
from sfvjax.fusion.model_file import remembered_reading
from sfvjax.io.folder import check_out, free_name
from sfvjax.io.paths import Paths, expand
from sfvjax.io.simulate import simulate
from sfvjax.io.tables import guard_formulas
from sfvjax.io.tables.sheets import joined
from sfvjax.io.text import recording_reads, using_encoding
from sfvjax.pipeline import records, spans
from sfvjax.pipeline.aggregation import aggregate, check_no_table_settings, choose_method
from sfvjax.pipeline.cross_validation import cross_validate
from sfvjax.pipeline.result import Result
from sfvjax.pipeline.source_value import SourceStudy
from sfvjax.report.files import ALWAYS_WRITTEN, LOCALLY_WRITTEN
from sfvjax.shapes.records.translation import read_records
from sfvjax.shapes.spans.translation import read_spans

SHOWN_ROWS = 12
_READING = ("list_slots", "columns", "wide", "sources", "header", "no_answer", "encoding")
_LOCAL_KEYS = ("corrections", "prior", "review.audit", "source_value", "costs")
_REPORTING_KEYS = ("data.slots", "data.gold_columns", "scoring", "metrics", "review.slots", "review.seed")
_READING_RECORDS = ("id", "keys", "schema", "no_answer", "encoding")
_READING_SPANS = ("nested", "exhaustive", "columns", "encoding")


def fuse(config: DictConfig) -> dict[str, Any]:
    """Turn the config into calls of `aggregate`, `cross_validate` and `Result.write`, and print what they give."""
    data, train, out = plain(config.data), plain(config.train), out_folder(config)
    with recording_reads() as files_read, using_encoding(data["encoding"]):
        parts = _parts(config)
    # Writing checks this too, but a long run should fail before it starts.
    corrections = plain(config.corrections)
    paths = [data["path"], data["gold"], data["slots"], data.get("schema"), train["path"], train["gold"], corrections]
    names = ALWAYS_WRITTEN if config.get("engine") else (*ALWAYS_WRITTEN, *LOCALLY_WRITTEN, "config.yaml")
    check_out(out, names, [*files_read, *(file for path in paths if path is not None for file in expand(path))])
    reading = {key: data[key] for key in _READING}
    if config.get("engine"):
        _run_on_engine(config, parts, reading, out)
        return {}

    claims, gold = _inputs(data)
    train_claims = train["path"]
    if data["path"] is None and train["gold"] is None and train["folds"]:
        train["gold"] = gold
    if train["folds"] and (train["gold"] is None or train["path"] is not None):
        raise SettingError("train.folds needs train.gold, with labels for the claims in data.path.")
    method = {**reading, "scores": data["scores"], "gold_columns": data["gold_columns"], **parts}
    method |= {"preset": given_preset(), "corrections": corrections, "prior": config.prior}
    scoring = {"slots": data["slots"], "metrics": build(config, "metrics") or {}}
    with display.progress():
        if "shape" in data:
            remembered = remembered_reading({"model": config.model, "prior": config.prior})
            claims, train_claims = (path and _translated(path, data, remembered) for path in (claims, train_claims))
            method |= {"no_answer": (), "columns": None}  # The shape's reader has applied them.
        result = aggregate(claims, train_gold=train["gold"], train_claims=train_claims, model=config.model, **method)
        extra_scores = {}
        if train["folds"]:
            extra_scores["cross_validation"] = cross_validate(
                claims, train["gold"], folds=train["folds"], matching=config.scoring, **scoring, **method
            )
        worth = {}
        if config.source_value or config.costs is not None:
            training = {"train_gold": train["gold"], "train_claims": train_claims, "model": config.model}
            worth = _worth(SourceStudy(claims, gold, plain(config.costs), method | training), config.costs is not None)
        extra_files = {name: guard_formulas(table).write_csv() for name, table in worth.items()}
        extras: dict[str, Any] = {
            "review": config.review.slots,
            "audit": config.review.audit,
            "seed": config.review.seed,
            "extra_scores": extra_scores,
            "extra_files": {"config.yaml": as_yaml(config), **extra_files},
        }
        scores = result.write(out, gold, columns=data["gold_columns"], **extras, **scoring, **config.scoring)
    _show(result, scores, data.get("shape"))
    _show_worth(worth, has_gold=gold is not None)
    _show_sheets(out, ["review.csv", "audit.csv"] if config.review.audit else ["review.csv"])
    display.show(f"Results are in {out}")
    return scores


def _parts(config: DictConfig) -> dict[str, Any]:
    """The parts that the config selects. Beside a model, only those that the command line sets."""
    groups = [group for group in PARTS if not _has_model(config) or was_given(group)]
    hierarchy = config.get("constraints", {}).get("hierarchy") if "constraints" in groups else None
    if hierarchy is None and config.data.hierarchy is not None:
        raise SettingError("data.hierarchy is given, but no constraint uses it. Add constraints=[exclusion,hierarchy].")
    if hierarchy is not None and hierarchy.get("path", "") is None:
        raise SettingError("The hierarchy constraint needs a table. Add data.hierarchy=FILE.")
    parts = {group: build(config, group) for group in groups}
    if "constraints" in parts:
        parts["constraints"] = list((parts["constraints"] or {}).values())
    return {**parts, "types": build(config.data, "types")}


def _run_on_engine(config: DictConfig, parts: Mapping[str, Any], reading: Mapping[str, Any], out: Path) -> None:
    data = config.data
    if "shape" in data:
        raise SettingError(
            f"Dask does not read {data.shape}. Leave out engine=dask, or fuse them in batches with model=."
        )
    if data.path is None or data.gold is not None or any(config.train.values()) or data.scores != "probability":
        raise SettingError(
            "engine=dask needs data.path, and takes no gold, training labels or data.scores=rank. "
            "Fit and score on a sample with the local engine, then apply its model.json here with model=."
        )
    for key in _LOCAL_KEYS:
        if OmegaConf.select(config, key):
            raise SettingError(f"engine=dask does not take {key}. Leave out one of the two.")
    for key in given_keys():
        if key.startswith(_REPORTING_KEYS):
            raise SettingError(f"engine=dask scores nothing and writes no sheets, so leave out {key}.")
    method, model_files = choose_method(given_preset(), config.model, parts)
    check_out(out, ALWAYS_WRITTEN, model_files)
    with display.progress():
        summary = build(config, "engine").run(plain(data.path), method, out, **reading)
    display.show(summary)


def _has_model(config: DictConfig) -> bool:
    return config.model is not None or config.prior is not None


def _translated(path: Paths, data: Mapping[str, Any], remembered: Reading) -> Claims:
    if data["shape"] == "records":
        check_no_table_settings(data, records.TABLE_SETTINGS, "records")
        return read_records(path, remembered=remembered, **{key: data[key] for key in _READING_RECORDS})
    check_no_table_settings(data, spans.TABLE_SETTINGS, "spans")
    return read_spans(path, remembered=remembered, **{key: data[key] for key in _READING_SPANS})


def _inputs(data: Mapping[str, Any]) -> tuple[Any, Any]:
    """The claims and the gold. With no path, both are simulated."""
    if data["path"] is not None:
        return data["path"], data["gold"]
    if "seed" not in data or data["gold"] is not None:
        raise SettingError("No claims are named. Add data.path=FILE, which may also be a folder or a glob.")
    claims, gold = simulate(data["entities"], data["teams"], data["seed"])
    display.show("No data.path is given, so these claims and their gold are simulated.")
    return claims, gold.table


def _show(result: Result, scores: Mapping[str, Any], shape: str | None) -> None:
    display.show_result(result, result.notes)
    if shape == "spans":
        _show_first_rows(result.spans, "spans.csv")
    else:
        _show_first_rows(result.answers, "answers.csv")
    if held_out := scores.get("cross_validation"):
        display.show_pairs("Cross-validated", ((k, v) for k, v in held_out.items() if isinstance(v, float)))
    if "comparison" in scores:
        print()
        display.show_table([_comparison_row(row) for row in scores["comparison"]])
        print()
        display.show_other_scores(scores)
        for match, rates in scores.get("spans", {}).items():
            display.show_pairs(f"Spans by {match} match", rates.items())
        for slot, errors in scores.get("estimates", {}).items():
            display.show_pairs(f"Estimates of {slot}", errors.items())
        grouping = scores.get("grouping") or {}
        display.show_pairs("Grouping F1", ((name, rates["f1"]) for name, rates in grouping.items() if "f1" in rates))


def _worth(study: SourceStudy, has_costs: bool) -> dict[str, pl.DataFrame]:
    """The study's tables, by the names of their files."""
    tables = {"source_value.csv": study.sources.drop("budgets", strict=False)}
    if has_costs:
        tables["best_subsets.csv"] = study.subsets.with_columns(joined(pl.col("sources")))
    return tables


def _show_worth(tables: Mapping[str, pl.DataFrame], has_gold: bool) -> None:
    for name, table in tables.items():
        print()
        _show_first_rows(table.drop("basis"), name)
    if tables and not has_gold:
        display.show(
            "With no data.gold, these scores are expected ones: they take the fused probabilities for the truth."
        )


def _show_sheets(out: Path, names: list[str]) -> None:
    for name in names:
        if (file := free_name(out, name)) != name:
            display.show(f"Your {name} is as you left it. The new sheet is {file}.")


def _show_first_rows(table: pl.DataFrame, file: str) -> None:
    if len(table):
        display.show_table(table.head(SHOWN_ROWS).to_dicts())
    if len(table) > SHOWN_ROWS:
        display.show(f"and {counted(len(table) - SHOWN_ROWS, 'more row')} in {file}")


def _comparison_row(row: Mapping[str, Any]) -> dict[str, Any]:
    system = f"{row['system']} ({row['source']})" if "source" in row else row["system"]
    return {"system": system, "precision": row["precision"], "recall": row["recall"], "f1": row["f1"]}
