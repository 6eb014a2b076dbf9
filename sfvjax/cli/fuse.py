"""The job behind `python -m sfvjax.run`: turn the config into a shape, a method and labels, and show the result."""

import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl
from omegaconf import DictConfig, OmegaConf

from sfvjax._util import catalogue
from sfvjax._util.catalogue import PARTS
from sfvjax._util.parts import name_of
from sfvjax.analysis.cross_validation import cross_validate
from sfvjax.analysis.plans.plan import load_plan
from sfvjax.analysis.source_value import SourceStudy
from sfvjax.cli import display, plans
from sfvjax.cli.config import (
    as_yaml,
    build,
    chosen_preset,
    given_keys,
    named_paths,
    out_folder,
    plain,
    shape_maker,
    was_given,
)
from sfvjax.cli.estimates import Estimates, show_agreement, show_estimates
from sfvjax.cli.next_run import next_commands
from sfvjax.errors import SettingError
from sfvjax.factors import BUILT_IN, Factor
from sfvjax.io.folder import check_out, free_name, staged
from sfvjax.io.paths import expand, files_in
from sfvjax.io.simulate import simulate
from sfvjax.io.tables.delimited import guard_formulas
from sfvjax.io.tables.sheets import as_one_cell
from sfvjax.method import preset, resolved
from sfvjax.pipeline.aggregate import aggregate
from sfvjax.pipeline.result import Result
from sfvjax.pipeline.run import split_options
from sfvjax.report.files import ALWAYS_WRITTEN, LOCALLY_WRITTEN
from sfvjax.shapes.protocol import SearchingShape
from sfvjax.shapes.table import Table

_LOCAL_KEYS = ("data.context", "corrections", "prior", "review.audit", "source_value", "costs")
_REPORTING_KEYS = ("data.slots", "data.gold_columns", "scoring", "metrics", "estimate", "review.slots", "review.seed")
_SEARCH_GROUPS = ("default", "preset", "weights", "out", "sweep", "hydra")  # All that act on a search, but for `data`.
_SEARCH_SCORING = ("key_field", "partial_key")


def fuse(config: DictConfig) -> dict[str, Any]:
    """Run the job, and return the scores that a sweep ranks by."""
    if "shape" in config:
        raise SettingError("A shape goes with its data. Select it as in data=records, or name yours in data.shape.")
    options, out = _shape_options(plain(config.data)), out_folder(config)
    if isinstance(options["shape"], SearchingShape):
        return _search(config, options, out)
    options |= _method_options(config) if config.plan.path is None else {}
    _check_out(config, out)
    if config.get("engine"):
        return _on_engine(config, options, out)
    return _locally(config, options, out) if config.plan.path is None else _with_plan(config, options, out)


def _shape_options(data: Mapping[str, Any]) -> dict[str, Any]:
    """The `shape`, with the keys of `data` that it takes. Any other setting of a table follows it, to be refused."""
    make = shape_maker(data["shape"])
    own = {name: data[name] for name in inspect.signature(make).parameters if name in data}
    others = {name: data[name] for name in inspect.signature(Table).parameters if name in data.keys() - own.keys()}
    given = {name: value for name, value in others.items() if name == "where" or _is_set(value)}  # It may ask for null.
    return {"shape": make(**own), **given}


def _is_set(value: Any) -> bool:
    return any(value.values()) if isinstance(value, dict) else value != []


def _method_options(config: DictConfig) -> dict[str, Any]:
    """The model or else the preset, and the parts that the config puts in place of its own."""
    common = {"types": build(config.data, "types"), "factors": _factors(config)}
    if config.model is not None or config.prior is not None:
        named = chosen_preset() if was_given("preset") else None
        parts = _parts(config, list(filter(was_given, PARTS)))
        return {"preset": named, "model": config.model, "prior": config.prior, **common, **parts}
    # A preset of the user's own is known only to the config, where it overrides the paper's parts.
    name = chosen_preset() if chosen_preset() in catalogue.names("preset") else "paper"
    usual, parts = preset(name), _parts(config, PARTS)
    changed = {group: part for group, part in parts.items() if was_given(group) or part != getattr(usual, group)}
    return {"preset": name, **common, **changed}


def _factors(config: DictConfig) -> tuple[Factor, ...] | None:
    """None unless the user has chosen them, since only pooled evidence has any."""
    factors = tuple((build(config, "factors") or {}).values())
    return factors if was_given("factors") or factors != BUILT_IN else None


def _parts(config: DictConfig, groups: Sequence[str]) -> dict[str, Any]:
    hierarchy = config.get("constraints", {}).get("hierarchy") if "constraints" in groups else None
    if hierarchy is None and config.data.hierarchy is not None:
        raise SettingError("data.hierarchy is given, but no constraint uses it. Add constraints=[exclusion,hierarchy].")
    if hierarchy is not None and hierarchy.get("path", "") is None:
        raise SettingError("The hierarchy constraint needs a table. Add data.hierarchy=FILE.")
    parts = {group: build(config, group) for group in groups}
    if "constraints" in parts:
        parts["constraints"] = list((parts["constraints"] or {}).values())
    return resolved(parts)


def _check_out(config: DictConfig, out: Path) -> None:
    """Writing checks this too, but a long run should fail before it starts. So should one with a missing file."""
    data = {key: plain(config.data.get(key)) for key in ("path", "gold", "slots", "schema", "context")}
    required = named_paths(data | {key: plain(config[key]) for key in ("train", "corrections", "estimate", "plan")})
    of_parts = named_paths({group: plain(config.get(group)) for group in PARTS})
    inputs = [*(file for path in required for file in expand(path)), *files_in(*of_parts)]
    names = ALWAYS_WRITTEN if config.get("engine") else (*ALWAYS_WRITTEN, *LOCALLY_WRITTEN, "config.yaml")
    check_out(out, (*names, "plan.json") if plans.is_wanted(config) else names, inputs)


def _locally(config: DictConfig, options: dict[str, Any], out: Path) -> dict[str, Any]:
    """Call `aggregate`, any analyses that the config asks for, and `Result.write`."""
    data, train = plain(config.data), plain(config.train)
    claims, gold = _inputs(data)
    if data["path"] is None and train["gold"] is None and train["folds"]:
        train["gold"] = gold
    if train["folds"] and (train["gold"] is None or train["path"] is not None):
        raise SettingError("train.folds needs train.gold, with labels for the claims in data.path.")
    options = options | _beside_the_claims(config)
    trained = options | {"train_gold": train["gold"], "train_claims": train["path"]}
    wanted = Estimates.of(plain(config.estimate))
    with display.progress():
        plan = plans.fitted(config, claims, trained) if plans.is_wanted(config) else None
        result = aggregate(claims, **trained)
        estimates = wanted.tables(result)
        extra_scores = {}
        if train["folds"]:
            extra_scores["cross_validation"] = cross_validate(
                claims, train["gold"], folds=train["folds"], matching=config.scoring, **_scoring(config), **options
            )
        worth = {}
        if config.source_value or (config.costs is not None and plan is None):  # A plan's frontier has the subsets.
            worth = _worth(SourceStudy(claims, gold, plain(config.costs), trained), config.costs is not None)
        files = {name: guard_formulas(table).write_csv() for name, table in worth.items()}
        files |= {} if plan is None else {"plan.json": plan.to_json()}
        frontier = None if plan is None else plan.frontier
        scores = _write(config, result, gold, files, estimates=estimates, extra_scores=extra_scores, frontier=frontier)
    _show(result, scores, estimates)
    _show_worth(worth, has_gold=gold is not None)
    if plan is not None:
        plans.show_plan(plan, result.notes)
    _show_outputs(config, out)
    return scores


def _with_plan(config: DictConfig, reading: Mapping[str, Any], out: Path) -> dict[str, Any]:
    """Answer from the replies so far, and list the next round's calls."""
    plans.check_round(config, (*PARTS, "factors"))
    data, parts = plain(config.data), _parts(config, list(filter(was_given, PARTS)))
    for_answers = {"decision": parts.pop("decision", None), **_beside_the_claims(config)}
    plan = load_plan(config.plan.path, types=build(config.data, "types"), factors=_factors(config), **parts)
    calls = plan.next_sources([] if data["path"] is None else data["path"], context=data["context"], **reading)
    files, scores = plans.next_files(calls), {}
    if data["path"] is None:
        with staged(out, files_in(config.plan.path, data["context"])) as folder:
            for name, text in files.items():
                (folder / name).write_text(text, encoding="utf-8")
        display.show(f"Results are in {out}")
    else:
        wanted = Estimates.of(plain(config.estimate))
        with display.progress():
            result = plan.apply(data["path"], **for_answers, **reading)
            estimates = wanted.tables(result)
            files["plan.json"] = plan.to_json()  # As a model is, it is written back, so `out` may be its own folder.
            scores = _write(config, result, data["gold"], files, estimates=estimates, frontier=plan.frontier)
        _show(result, scores, estimates)
        _show_outputs(config, out)
    plans.show_next(calls, plan)
    return scores


def _beside_the_claims(config: DictConfig) -> dict[str, Any]:
    data = plain(config.data)
    return {"gold_columns": data["gold_columns"], "context": data["context"], "corrections": plain(config.corrections)}


def _scoring(config: DictConfig) -> dict[str, Any]:
    return {"slots": plain(config.data.slots), "metrics": build(config, "metrics") or {}}


def _write(config: DictConfig, result: Result, gold: Any, files: Mapping[str, str], **extras: Any) -> dict[str, Any]:
    """Call `Result.write`, with the text of further files and with any of its other arguments."""
    return result.write(
        out_folder(config),
        gold,
        columns=plain(config.data.gold_columns),
        review=config.review.slots,
        audit=config.review.audit,
        seed=config.review.seed,
        title="Simulated claims" if config.data.path is None else None,
        commands=next_commands(config),
        extra_files={"config.yaml": as_yaml(config), **files},
        **extras,
        **_scoring(config),
        **config.scoring,
    )


def _on_engine(config: DictConfig, options: Mapping[str, Any], out: Path) -> dict[str, Any]:
    data = config.data
    if data.path is None or data.gold is not None or any(config.train.values()) or data.scores != "probability":
        raise SettingError(
            "engine=dask needs data.path, and takes no gold, training labels or data.scores=rank. "
            "Fit and score on a sample with the local engine, then apply its model.json here with model=."
        )
    for key in (*_LOCAL_KEYS, *(f"plan.{name}" for name in config.plan)):
        if OmegaConf.select(config, key):
            raise SettingError(f"engine=dask does not take {key}. Leave out one of the two.")
    for key in given_keys():
        if key.startswith(_REPORTING_KEYS):
            raise SettingError(f"engine=dask scores nothing and writes no sheets, so leave out {key}.")
    shape, choice, _ = split_options(options)
    with display.progress():
        summary = build(config, "engine").fuse(plain(data.path), shape, choice, out)
    display.show(summary)
    return {}


def _search(config: DictConfig, options: Mapping[str, Any], out: Path) -> dict[str, Any]:
    """The job of a shape with a search of its own, on which few keys act."""
    data, name = plain(config.data), name_of(options["shape"]).lower()
    own = (
        "shape",
        "path",
        "gold",
        "gold_columns",
        *_SEARCH_SCORING,
        *inspect.signature(type(options["shape"])).parameters,
    )
    for key in given_keys():
        group, setting, *_ = [*key.replace("/", ".").split("."), "path"]
        if group not in _SEARCH_GROUPS and not (group == "data" and setting in own):
            raise SettingError(f"{key} does not apply to {name}. Leave it out.")
    if data["path"] is None:
        raise SettingError(f"No {name} are named. Add data.path=FOLDER, with a file for each source.")
    scoring = {key: data[key] for key in _SEARCH_SCORING if data.get(key)}
    scoring |= {"columns": data["gold_columns"]} if _is_set(data["gold_columns"]) else {}
    if scoring and data["gold"] is None:
        raise SettingError("data.key_field, data.partial_key and data.gold_columns describe a key. Add data.gold=FILE.")

    with display.progress():
        weights = build(config, "weights") if was_given("weights") else None
        fused = aggregate(data["path"], preset=chosen_preset(), weights=weights, **options)
        scores = fused.write(out, data["gold"], extra_files={"config.yaml": as_yaml(config)}, **scoring)
    display.show_result(fused, fused.notes)
    display.show_table(fused.sources.to_dicts())
    if "comparison" in scores:
        display.show("\nF1 against the key")
        display.show_table(scores["comparison"])
    display.show(f"Results are in {out}")
    return {"f1": scores["conll"]["f1"]} if "conll" in scores else {}


def _inputs(data: Mapping[str, Any]) -> tuple[Any, Any]:
    """The claims and the gold. With no path, both are simulated."""
    if data["path"] is not None:
        return data["path"], data["gold"]
    if "seed" not in data or data["gold"] is not None:
        raise SettingError("No claims are named. Add data.path=FILE, which may also be a folder or a glob.")
    claims, gold = simulate(data["entities"], data["teams"], data["seed"])
    display.show("No data.path is given, so these claims and their gold are simulated.")
    return claims, gold.table


def _show(result: Result, scores: Mapping[str, Any], estimates: Mapping[str, pl.DataFrame]) -> None:
    display.show_result(result, result.notes)
    file = result.shape.table_file
    display.show_first_rows(result.answers if file is None else result.decode(), file or "answers.csv")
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
    show_agreement(result)
    show_estimates(estimates)


def _worth(study: SourceStudy, has_costs: bool) -> dict[str, pl.DataFrame]:
    """The study's tables, by the names of their files."""
    tables = {"source_value.csv": study.sources.drop("budgets", strict=False)}
    if has_costs:
        tables["best_subsets.csv"] = study.subsets.with_columns(as_one_cell(pl.col("sources")))
    return tables


def _show_worth(tables: Mapping[str, pl.DataFrame], has_gold: bool) -> None:
    for name, table in tables.items():
        print()
        display.show_first_rows(table.drop("basis"), name)
    if tables and not has_gold:
        display.show(
            "With no data.gold, these scores are expected ones: they take the fused probabilities for the truth."
        )


def _show_outputs(config: DictConfig, out: Path) -> None:
    for name in ["review.csv", "audit.csv"] if config.review.audit else ["review.csv"]:
        if (file := free_name(out, name)) != name:
            display.show(f"Your {name} is as you left it. The new sheet is {file}.")
    display.show(f"Results are in {out}")


def _comparison_row(row: Mapping[str, Any]) -> dict[str, Any]:
    system = f"{row['system']} ({row['source']})" if "source" in row else row["system"]
    return {"system": system, "precision": row["precision"], "recall": row["recall"], "f1": row["f1"]}
