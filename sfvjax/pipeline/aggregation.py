"""`aggregate`: claims in, probabilities and decisions out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sfvjax import method as methods
from sfvjax._util.progress import STAGES
from sfvjax.data.claims import Claims, Gold
from sfvjax.decide import Decision
from sfvjax.errors import SettingError
from sfvjax.evidence.pooled.model import ByClaim, Pooled
from sfvjax.fusion import model_file as models
from sfvjax.fusion.fit import Training, fit
from sfvjax.grouping import Grouping
from sfvjax.grouping.tabulate import encoded, tabulate
from sfvjax.io.inputs import read_claims, read_gold
from sfvjax.io.paths import PathLike
from sfvjax.io.tables import TableLike
from sfvjax.losses import Loss
from sfvjax.method import Method
from sfvjax.pipeline.result import Result
from sfvjax.weights import Fixed, Weighting


def aggregate(
    claims: TableLike | Claims,
    *,
    preset: str = "paper",
    grouping: Grouping | None = None,
    evidence: ByClaim | Pooled | None = None,
    loss: Loss | None = None,
    weights: Weighting | Fixed | Mapping[str, float] | None = None,
    constraints: Sequence[Any] | None = None,
    decision: Decision | None = None,
    list_slots: Sequence[str] = (),
    scores: str = "probability",
    columns: Mapping[str, str] | None = None,
    wide: bool = False,
    train_gold: TableLike | Gold | None = None,
    train_claims: TableLike | Claims | None = None,
    model: PathLike | Method | None = None,
) -> Result:
    """Fuse the claims into coherent probabilities, and decide which values to accept.

    Args:
        claims: A file, a folder, a glob or a list of them, with claim tables or KBP runs; or a pandas,
            Polars or Arrow table.
        preset: "paper", "auto" or "learned": the method that supplies each part that is not given.
        grouping: See `sfvjax.grouping`.
        evidence: See `sfvjax.evidence`.
        loss: See `sfvjax.losses`.
        weights: See `sfvjax.weights`; or a weight for each source's name.
        constraints: See `sfvjax.constraints`. An empty list gives plain averaging.
        decision: See `sfvjax.decide`.
        list_slots: The names of the list-valued slots in a table.
        scores: "rank" replaces the scores of a source that strays outside [0, 1] by their percentiles.
        columns: The table's names for our columns, as in `{"source": "model"}`.
        wide: The table has a column of values for each source.
        train_gold: Labels to fit on: a gold table or a KBP key.
        train_claims: The claims that `train_gold` belongs to. Default: `claims`.
        model: A saved `model.json`, or an earlier result's `model`. It takes the preset's place.
    """
    if train_claims is not None and train_gold is None:
        raise SettingError("train.path names claims to fit on, but they have no labels. Add train.gold.")
    if model is not None and train_gold is not None:
        raise SettingError("A model is applied instead of fitting. Give either model or train.gold.")
    parts = {"grouping": grouping, "evidence": evidence, "loss": loss, "weights": weights}
    method = chosen(preset, model, {**parts, "constraints": constraints, "decision": decision})

    STAGES.info("Reading the claims")
    read = encoded(read_claims(claims, list_slots, scores, columns, wide))
    STAGES.info("Grouping %s claims", f"{len(read.rows):,}")
    table, notes = tabulate(read, method.grouping), list(read.notes)
    training = None
    if train_gold is not None:
        gold = read_gold(train_gold, columns)
        other = None if train_claims is None else read_claims(train_claims, list_slots, scores, columns, wide)
        training = Training(table if other is None else tabulate(other, method.grouping), gold)
        notes += [*gold.notes, *(other.notes if other else ())]
    del read  # The table has its own copy of the rows.
    STAGES.info("Weighing the evidence and solving")
    method, inference, fallbacks = fit(method, table, training)
    return Result(method, (*notes, *fallbacks), table, inference)


def chosen(preset: str, model: PathLike | Method | None, parts: Mapping[str, Any]) -> Method:
    """The model's method, or else the preset's, with the parts that are not None in place of its own."""
    given = {name: part for name, part in parts.items() if part is not None}
    if isinstance(given.get("weights"), Mapping):
        given["weights"] = Fixed(dict(given["weights"]))
    if "constraints" in given:
        given["constraints"] = _flat(given["constraints"])
    return replace(methods.preset(preset), **given) if model is None else models.load(model, given)


def _flat(constraints: Any) -> tuple[Any, ...]:
    """A list may hold lists, such as the rules of a YAML file."""
    if isinstance(constraints, list | tuple):
        return tuple(part for item in constraints for part in _flat(item))
    return (constraints,)
