"""The `plan` keys of `python -m sfvjax.run`: fit a plan on a pilot, or follow a saved one for a round."""

from collections.abc import Mapping
from typing import Any

import polars as pl
from omegaconf import DictConfig

from sfvjax._util.wording import counted
from sfvjax.analysis.plans.fitting import plan_queries
from sfvjax.analysis.plans.plan import Plan
from sfvjax.cli import display
from sfvjax.cli.config import given_keys, plain
from sfvjax.errors import SettingError
from sfvjax.io.tables.delimited import guard_formulas

_SETTLED_BY_THE_PILOT = ("preset", "model", "prior", "train", "costs", "source_value", "plan.budget", "plan.accuracy")
_WITHOUT_CLAIMS = ("plan", "data.context", "data.encoding", "data.columns", "data.types", "default", "out", "hydra")


def is_wanted(config: DictConfig) -> bool:
    """Whether the run is to fit a plan."""
    return config.plan.budget is not None or config.plan.accuracy is not None


def fitted(config: DictConfig, claims: Any, options: Mapping[str, Any]) -> Plan:
    """`options` are those of `aggregate`."""
    if config.costs is None:
        raise SettingError("A plan needs each source's cost. Add costs=FILE, with a table of source,cost.")
    return plan_queries(claims, plain(config.costs), config.plan.budget, accuracy=config.plan.accuracy, **options)


def check_round(config: DictConfig, parts: tuple[str, ...]) -> None:
    """Refuse what would not act beside a saved plan. `parts` names the groups that loading it may need."""
    for key in given_keys():
        if key.startswith(_SETTLED_BY_THE_PILOT):
            raise SettingError(f"The plan in plan.path has been fitted already, so leave out {key}.")
        if config.data.path is None and not key.startswith((*_WITHOUT_CLAIMS, *parts)):
            raise SettingError(f"{key} needs the replies so far. Add data.path=FILE, or leave it out.")
    if config.data.path is None and config.data.context is None:
        raise SettingError(
            "A plan needs the replies so far in data.path, or for its first round a table of the entities in "
            "data.context."
        )


def next_files(calls: pl.DataFrame) -> dict[str, str]:
    """The text of the files that list the next calls. Only the CSV file is guarded against formulas."""
    return {"next.csv": guard_formulas(calls).write_csv(), "next.jsonl": calls.write_ndjson()}


def show_plan(plan: Plan, shown_notes: tuple[str, ...]) -> None:
    print()
    display.show_result(plan, (note for note in plan.notes if note not in shown_notes))
    rows = plan.frontier.filter(pl.col("chosen") | (pl.col("kind") == "source"))
    rows = rows.sort("accuracy", descending=True, maintain_order=True)
    name = pl.when("chosen").then(pl.lit("the plan")).otherwise(pl.col("sources").list.first())
    cost = pl.Series("cost", [f"{cost:.3g}" for cost in rows["cost"]])
    display.show_first_rows(rows.select(name.alias("asking"), cost, "^accuracy.*$"), "frontier.csv")


def show_next(calls: pl.DataFrame, plan: Plan) -> None:
    if calls.is_empty():
        display.show("Every slot is settled, so next.csv has no calls.")
        return
    cost = sum(plan.costs[source] for source in calls["source"])
    display.show(f"next.csv has {counted(len(calls), 'call')} for the next round, which will cost {cost:.3g}.")
