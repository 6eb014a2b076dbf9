"""Train on labels with optax's L-BFGS: the coefficients of the recalibration, and `Learned`'s correction.

Both have Gaussian priors. Their parameters are `centre + spread * theta`, for the `theta` that minimises

    sum over the labelled candidates of loss(probability, label) + |theta|^2 / 2

Each function that fits also returns whether it converged. This module imports JAX, so it is imported only to train.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from functools import lru_cache
from typing import Any

import jax
import numpy as np
import optax
import polars as pl
import scipy.sparse as sp
from scipy.special import logit

from sfvjax import solver
from sfvjax._util.parts import name_of, promises
from sfvjax._util.segments import sums, winners
from sfvjax.data.claims import Gold
from sfvjax.evidence.priors import Recalibration
from sfvjax.evidence.protocol import CandidateScores, LabelledClaims
from sfvjax.evidence.recalibration import CalibrationFeatures, CandidateFeatures, QuestionFeatures, recalibrate
from sfvjax.evidence.stored import CORRECTED_MARGIN, Correction, design_matrices, uncorrected_log_odds, with_provenance
from sfvjax.losses import Log, Loss
from sfvjax.notes import Kind, add_note
from sfvjax.solver.arrays import Array

_COEFFICIENTS = [field.name for field in fields(Recalibration)]
_RECALIBRATION_SPREAD = 0.7  # The defaults were fitted on many data sets, so a few labels should move them little.
_SCORE_MARGIN = 1e-9  # Keeps the log loss finite where a recalibrated probability rounds to 0 or 1.
_LEAST_PADDED = 2048  # All smaller sets of labels share one compilation, which costs more than the padding does.

# Each block of the correction's parameters, with its spread. A block that fewer labels inform, or whose entries add up
# over many sources, has a narrower one.
_SPREADS = {"features": 1.0, "claim": 0.5, "confidence": 0.5, "presence": 0.2, "type": 0.6, "claim_in_type": 0.4}
_MAX_PAIRS = 100_000  # Bounds the size of a model: more pairs of source and slot type get no parameters.
_PRIOR_CITATIONS = 10  # A source's rate of right citations is shrunk toward the pool's as firmly as this many show.
_PROJECTED_MARGIN = 1e-12  # Keeps the log loss finite where a bound forces a probability to 0.
_PROBES = (0.1, 0.3, 0.5, 0.7, 0.9)  # The probabilities at which a loss is tested for being proper.
_FLAT_SLOPE = 1e-5  # Relative to the curvature, a smaller slope than this is float32's rounding.

MOST_STEPS = 500  # Bounds the time of a fit. One that needs more says that it did not converge.
_HISTORY = 20  # The steps that L-BFGS remembers. Each costs only two vectors, which is little beside the objective.
_OBJECTIVES_KEPT = 2  # A fit has the recalibration's, which recurs, and at most one of its own.
# The projection puts kinks in the objective, where the gradient need not vanish. So training has converged when a
# few steps together gain less than this share of the objective.
_TOLERANCE, _PATIENCE = 1e-6, 5
_CACHE_THRESHOLD = "jax_persistent_cache_min_compile_time_secs"


def fit_recalibration(
    default: dict[str, float], features: CalibrationFeatures, labelled: LabelledClaims
) -> tuple[dict[str, float], bool]:
    """The coefficients under which the recalibrated probabilities have the least log loss, around the default."""
    centre = np.array([default[name] for name in _COEFFICIENTS])
    features = _padded(features)
    size = len(features.candidates.question)
    label, weight = (np.pad(own, (0, size - len(own))) for own in (labelled.label, labelled.is_sampled.astype(float)))
    theta, converged = fit_by_lbfgs(_recalibration_loss, len(centre), centre, features, label, weight)
    return dict(zip(_COEFFICIENTS, (centre + _RECALIBRATION_SPREAD * theta).tolist(), strict=True)), converged


def fit_correction(
    held_out: CandidateScores,
    labelled: LabelledClaims,
    earlier: Correction | None,
    sources: int,
    *,
    shrinkage: float,
    through_projection: bool,
) -> tuple[Correction, bool]:
    """The correction under which the labelled candidates have the least loss, around none or an earlier one.

    Constraints that join slots are left out.

    Args:
        held_out: The scores of the labelled claims, from fits that did not see their labels.
        sources: How many the model has.
        shrinkage, through_projection: As in `Learned`.
    """
    table, loss = labelled.table, _proper_loss(labelled.loss)
    provenance, label = _fit_provenance(held_out, labelled.gold, labelled.label, sources)
    types = sorted({*table.types, *(earlier.types if earlier else ())})
    if earlier is not None:
        earlier = earlier.reindexed(np.arange(sources), types)
        provenance = provenance if any(provenance) else earlier.provenance
    scores = with_provenance(held_out, provenance)
    blocks = design_matrices(scores, sources, types, with_pairs=sources * len(types) <= _MAX_PAIRS)
    widths = [block.shape[1] for block in blocks.values()]
    prior_scale = np.repeat([_SPREADS[name] for name in blocks], widths) / np.sqrt(shrinkage)
    centre = np.concatenate([_centre(earlier, name, width) for name, width in zip(blocks, widths, strict=True)])
    design = _by_candidate_then_slot(blocks, scores)
    count, loss_scale = len(label), _curvature(Log()) / _curvature(loss)

    def objective(theta: Array, entries: tuple, start: Array, weight: Array, label: Array) -> Array:
        value, row, column = entries
        change = jax.ops.segment_sum(value * (centre + prior_scale * theta)[column], row, design.shape[0])
        log_odds = start + change[:count] + change[count + table.slot]
        x = jax.nn.sigmoid(log_odds).clip(CORRECTED_MARGIN, 1 - CORRECTED_MARGIN)
        if through_projection:
            x = solver.solve(x, np.arange(count), table.slot, weight=weight, bound=labelled.bound, loss=loss).x
        return loss_scale * loss(x.clip(_PROJECTED_MARGIN, 1 - _PROJECTED_MARGIN), label).sum() + theta @ theta / 2

    data = (design.data, design.row, design.col), uncorrected_log_odds(scores), scores.term_weight, label
    theta, converged = fit_by_lbfgs(objective, len(prior_scale), *data)
    parameters = np.split(centre + prior_scale * theta, np.cumsum(widths)[:-1])
    by_block = {name: values.tolist() for name, values in zip(blocks, parameters, strict=True)}
    return Correction(types=types, provenance=provenance, **by_block), converged


def fit_by_lbfgs(objective: Callable[..., jax.Array], size: int, *data: Any) -> tuple[np.ndarray, bool]:
    """The `theta` of that size that minimises `objective(theta, *data)`, starting from 0."""
    init, step = _optimiser(objective)
    with jax.enable_x64(), _nothing_cached():
        data, theta = jax.device_put((data, np.zeros(size)))
        # Weakly typed numbers in the first state would make a later step compile again.
        state = jax.tree.map(np.asarray, init(theta))
        # A step with no gradient only evaluates the objective, which so need not be compiled a second time.
        _, evaluated = step(theta, state, *data)
        state = optax.tree.set(state, **{name: optax.tree.get(evaluated, name) for name in ("value", "grad")})
        values = [float(optax.tree.get(state, "value"))]
        for _ in range(MOST_STEPS):
            following, state = step(theta, state, *data)
            values.append(float(optax.tree.get(state, "value")))
            if not np.isfinite(values[-1]):
                break
            theta = following
            if len(values) > _PATIENCE and values[-1 - _PATIENCE] - values[-1] <= _TOLERANCE * abs(values[-1]):
                return np.asarray(theta), True
        return np.asarray(theta), False


@lru_cache(maxsize=_OBJECTIVES_KEPT)
def _optimiser(objective: Callable[..., jax.Array]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Its `init` and its `step`, which are compiled once for each shape of the data."""
    optimiser = optax.lbfgs(memory_size=_HISTORY)

    def step(theta: jax.Array, state: Any, *data: Any) -> tuple[jax.Array, Any]:
        known = {name: optax.tree.get(state, name) for name in ("value", "grad")}  # From the last line search.
        update, state = optimiser.update(known["grad"], state, theta, **known, value_fn=lambda x: objective(x, *data))
        return optax.apply_updates(theta, update), state

    return jax.jit(optimiser.init), jax.jit(step)


@contextmanager
def _nothing_cached() -> Iterator[None]:
    """A compiled step holds the layout of the training claims, which must not be left in JAX's cache on disk."""
    before = getattr(jax.config, _CACHE_THRESHOLD)
    jax.config.update(_CACHE_THRESHOLD, float("inf"))
    try:
        yield
    finally:
        jax.config.update(_CACHE_THRESHOLD, before)


def _recalibration_loss(theta: Any, centre: Any, features: CalibrationFeatures, label: Any, weight: Any) -> Any:
    coefficients = dict(zip(_COEFFICIENTS, centre + _RECALIBRATION_SPREAD * theta, strict=True))
    probability = recalibrate(coefficients, features).clip(_SCORE_MARGIN, 1 - _SCORE_MARGIN)
    return Log()(probability, label) @ weight + theta @ theta / 2


def _padded(features: CalibrationFeatures) -> CalibrationFeatures:
    """The features at one of a few sizes, which share their compiled code. The padding is a further question."""
    real = len(features.candidates.question)
    size = max(_LEAST_PADDED, 2 ** real.bit_length())
    candidates, questions = ([np.pad(array, (0, size - len(array))) for array in part] for part in features)
    features = CalibrationFeatures(CandidateFeatures(*candidates), QuestionFeatures(*questions))
    features.candidates.question[real:] = size - 1
    return features


def _fit_provenance(
    scores: CandidateScores, gold: Gold, label: np.ndarray, sources: int
) -> tuple[list[float], np.ndarray]:
    """How often each source cites a true value rightly, in log-odds; and the labels that the best citations earn.

    Without provenance on both sides, these are zeros and the labels as they were.
    """
    table, keys = scores.table, ["entity", "slot", "value", "provenance"]
    if "provenance" not in gold.rows.columns or "provenance" not in table.rows.columns:
        return [0.0] * sources, label
    rows = table.rows.select(keys).cast(pl.String).with_row_index()
    is_right = np.zeros(len(rows))
    is_right[rows.join(gold.rows, on=keys, how="semi")["index"]] = 1
    candidate, source = table.row_candidate, scores.source_index[table.source[table.claim]]
    used = (label[candidate] == 1) & (source >= 0)
    pool_rate = (is_right[used].sum() + 1) / (used.sum() + 2)
    right, cited = sums(is_right[used], source[used], sources), np.bincount(source[used], minlength=sources)
    rate = (right + _PRIOR_CITATIONS * pool_rate) / (cited + _PRIOR_CITATIONS)
    log_odds = (logit(rate) - logit(pool_rate)).tolist()
    return log_odds, label * is_right[winners(candidate, with_provenance(scores, log_odds).trust)]


def _centre(earlier: Correction | None, block: str, width: int) -> np.ndarray:
    """Either fit may have had too many pairs of source and slot type to give them parameters."""
    values = [] if earlier is None else getattr(earlier, block)
    return np.array(values, float) if len(values) == width else np.zeros(width)


def _proper_loss(loss: Loss) -> Loss:
    """The loss, if labels of 0 and 1 can teach it probabilities: that is, if the mean of its targets minimises it."""
    if promises(loss, "pools_claims") and _is_stationary_at_targets(loss):
        return loss
    add_note(
        f"{name_of(loss)} is not known to be a proper score, so the evidence is trained under the log loss instead.",
        Kind.FALLBACK,
    )
    return Log()


def _is_stationary_at_targets(loss: Loss) -> bool:
    """Whether `d/dx loss(x, c) = 0` at `x = c`. A convex loss whose derivative is affine in `c` is then proper."""
    targets = jax.numpy.array(_PROBES)
    slopes = jax.grad(lambda x: loss(x, targets).sum())(targets)
    tolerance = _FLAT_SLOPE * _curvature(loss)
    return bool(abs(slopes).max() <= tolerance)


def _curvature(loss: Loss) -> float:
    """The second derivative at even odds. Scaling by it gives the prior the same strength under any loss."""
    even = jax.numpy.array(0.5)
    return float(jax.grad(jax.grad(loss))(even, even))


def _by_candidate_then_slot(blocks: dict[str, sp.csr_array], scores: CandidateScores) -> sp.coo_array:
    """All blocks side by side, with a row for each candidate, and below those a row for each slot."""
    table, candidates = scores.table, len(scores.probability)
    own_row = {"features": np.arange(candidates), "type": np.arange(candidates)}
    own_row["presence"] = candidates + np.arange(len(table.slots))

    def moved(name: str) -> sp.csr_array:
        entries, row = blocks[name].tocoo(), own_row.get(name, table.candidate)
        shape = candidates + len(table.slots), entries.shape[1]
        return sp.csr_array((entries.data, (row[entries.row], entries.col)), shape)

    return sp.hstack([moved(name) for name in blocks], format="coo")
