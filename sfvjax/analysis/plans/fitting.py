"""`plan_queries`: from a pilot to a plan."""

from dataclasses import replace
from typing import Any

import polars as pl

from sfvjax._util.checks import check_number
from sfvjax._util.wording import STAGES, quoted, setting
from sfvjax.analysis.plans.calls import Calls, sampled_sources
from sfvjax.analysis.plans.frontier import held_out_frontier
from sfvjax.analysis.plans.pilot import Pilot
from sfvjax.analysis.plans.plan import Plan
from sfvjax.analysis.plans.policy import STOP
from sfvjax.analysis.subsets import Costs, checked_costs
from sfvjax.data.claims import Claims, Gold
from sfvjax.decide import Threshold
from sfvjax.errors import SettingError
from sfvjax.fusion.fit import needs_held_out
from sfvjax.io.tables.reader import TableLike
from sfvjax.method import Model
from sfvjax.notes import Kind, Note
from sfvjax.pipeline.loading import encode_labels, encode_once, with_context
from sfvjax.pipeline.run import Labels, MethodChoice, prepare, split_options
from sfvjax.types.scales import declared_tolerance

_ANSWER_IF_ANY_SOURCE_DOES = Threshold(single=0.0)  # A plan aims at accuracy, in which no answer counts as wrong.
# The config key of each argument of `aggregate` that a plan cannot take.
_REFUSED = {name: name for name in ("model", "prior", "corrections", "constraints")} | {"train_claims": "train.path"}


def plan_queries(
    pilot: TableLike | Claims,
    costs: Costs,
    budget: float | None = None,
    *,
    accuracy: float | None = None,
    train_gold: TableLike | Gold | None = None,
    **options: Any,
) -> Plan:
    """Plan whom to ask about each slot, and when to stop, so as to answer best within a budget.

    Args:
        pilot: Claims, as for `aggregate`, on a random sample of single-valued slots that all the sources were asked
            about. A source with several samples of a slot can be asked again.
        costs: Of one call to each source, as a dict or a table of `source, cost`.
        budget: The mean cost of a slot.
        accuracy: In place of a budget: take the lowest at which the held-out accuracy reaches this.
        train_gold: Labels for a random sample of the pilot. Without them, accuracy is agreement with the whole pool.
        options: As for `aggregate`, but for `model`, `prior`, `corrections`, `constraints` and `train_claims`.

    >>> said = {"cheap": lambda k: k if k % 5 else -1, "other": lambda k: k if k % 7 else -2, "dear": lambda k: k}
    >>> pilot = [{"source": name, "entity": k, "value": say(k)} for name, say in said.items() for k in range(200)]
    >>> plan = plan_queries(pilot, {"cheap": 1, "other": 2, "dear": 20}, budget=12)
    >>> rows = [{"source": "cheap", "entity": "new", "value": 7}, {"source": "other", "entity": "new", "value": 8}]
    >>> plan.next_source([]), plan.next_source(rows[:1]), plan.next_source(rows)
    ('cheap', 'other', 'dear')
    """
    _check_settings(budget, accuracy, options)
    shape, choice, labels = split_options({**options, "train_gold": train_gold})
    read = _read(pilot, costs, shape, choice, labels)
    _check_budget(budget, read)
    notes = read.checked()

    choice = _for_a_plan(choice, read.calls.claims)
    whole = read.fused(choice)
    _require_answers(whole.model)
    STAGES.info("Searching for plans")
    search = read.search(whole.model)
    folds = read.folds(replace(choice, parts={**choice.parts, "types": whole.model.types}))
    frontier = held_out_frontier(search, folds, budget)
    budget = _least_budget(frontier, accuracy) if budget is None else float(budget)
    frontier = frontier.with_columns(chosen=(pl.col("kind") == "plan") & (pl.col("budget") == budget))

    policy = search.plan(budget).policy
    notes += _notes_on(frontier, goes_on=policy.thresholds[-1] != STOP)
    slots = tuple(read.calls.made["slot"].unique().sort())
    return Plan(whole.model, dict(read.costs), frontier, (*whole.notes, *notes), policy, slots, read.sampled)


def _check_settings(budget: float | None, accuracy: float | None, options: dict[str, Any]) -> None:
    if (budget is None) == (accuracy is None):
        raise SettingError(f"A plan needs either {setting('plan.budget')} or {setting('plan.accuracy')}. Give one.")
    if budget is None:
        check_number("plan.accuracy", accuracy, most=1)
    else:
        check_number("plan.budget", budget)
    for key in (key for name, key in _REFUSED.items() if options.get(name) is not None):
        raise SettingError(f"A plan is fitted on its pilot alone, slot by slot, so it takes no {setting(key)}.")


def _read(data: TableLike | Claims, costs: Costs, shape: Any, choice: MethodChoice, labels: Labels) -> Pilot:
    (claims,) = with_context([encode_once(data, shape, choice)], labels)
    sampled = tuple(sampled_sources(claims))
    calls = Calls.of(claims, sampled)
    gold = None
    if labels.train_gold is not None:
        gold = encode_labels(labels.train_gold, claims.shape, claims.origin, labels.gold_columns)
    known = checked_costs(costs, set(calls.made["source"]), claims.origin.layout.encoding)
    return Pilot(calls, known, sampled, gold)


def _check_budget(budget: float | None, pilot: Pilot) -> None:
    cheapest = min(pilot.costs, key=pilot.costs.__getitem__)
    if budget is not None and budget < pilot.costs[cheapest]:
        raise SettingError(
            f"{setting('plan.budget')} is {budget:g} for a slot, but even one call to {quoted(cheapest)} costs "
            f"{pilot.costs[cheapest]:g}. Give at least that."
        )


def _for_a_plan(choice: MethodChoice, claims: Claims) -> MethodChoice:
    """A source that a plan does not ask is silent, so its silence must not count."""
    method = prepare(claims, claims.shape, choice, Labels()).method
    if needs_held_out(method.decision):
        raise SettingError(
            f"A precision promised for the whole pool does not hold for a plan. Leave out {setting('decision')}."
        )
    evidence: Any = method.evidence
    parts = {
        "evidence": replace(evidence, silence=False) if hasattr(evidence, "silence") else evidence,
        "decision": choice.parts.get("decision") or _ANSWER_IF_ANY_SOURCE_DOES,
    }
    return replace(choice, parts={**choice.parts, **parts})


def _require_answers(model: Model) -> None:
    """Measurements and transcripts are nearer or further from the truth, and hardly ever right."""
    for slot, scale in model.scales.items():
        if scale.tolerance and declared_tolerance(model.types[slot]) is None:
            raise SettingError(
                f"A plan counts right answers, but {quoted(slot)} has noisy measurements. Say how near one must be, by "
                f"giving its type a tolerance in {setting('data.types')}."
            )
    for slot in (slot for slot, style in model.styles.items() if style.are_versions):
        raise SettingError(
            f"A plan counts right answers, but {quoted(slot)} has versions of a text, such as transcripts. If they are "
            f"answers, give {setting('data.types.' + slot, 'text:answers')}."
        )


def _least_budget(frontier: pl.DataFrame, accuracy: float | None) -> float:
    plans = frontier.filter(kind="plan")
    enough = plans.filter(pl.col("accuracy") >= accuracy)
    if enough.is_empty():
        best = plans.sort("accuracy", descending=True, maintain_order=True).row(0, named=True)
        raise SettingError(
            f"No plan reached an accuracy of {accuracy:g} on held-out entities. The best had {best['accuracy']:.4f}, "
            f"with a budget of {best['budget']:g}. Lower {setting('plan.accuracy')}, or add better sources."
        )
    return enough["budget"][0]


def _notes_on(frontier: pl.DataFrame, goes_on: bool) -> list[Note]:
    chosen, notes = frontier.row(by_predicate=pl.col("chosen"), named=True), []
    if chosen["basis"] == "pool":
        text = (
            "With no labels, the plan aims at the whole pool's answer, and its accuracy is how often it gives that. "
            f"To aim at the truth, give {setting('train.gold')}."
        )
        notes.append(Note(text, Kind.FALLBACK))
    if not goes_on:
        notes.append(Note("The budget leaves nothing for a further call after a failed one.", Kind.FALLBACK))
    is_as_good = (pl.col("accuracy") >= chosen["accuracy"]) & (pl.col("budget") <= chosen["budget"])
    rivals = frontier.filter(is_as_good, kind="source").sort("accuracy", descending=True, maintain_order=True)
    for (source,) in rivals["sources"].head(1):
        text = f"On held-out entities {quoted(source)} alone did as well within the budget, so a plan may not pay here."
        notes.append(Note(text, Kind.UNCERTAIN))
    return notes
