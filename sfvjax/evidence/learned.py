"""Pooled evidence with a correction that is trained on labels, by differentiating through the projection."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from sfvjax import solver
from sfvjax._util.checks import check_number
from sfvjax._util.parts import name_of, promises
from sfvjax.errors import InputError
from sfvjax.evidence.pooled import correction
from sfvjax.evidence.pooled.correction import Correction
from sfvjax.evidence.pooled.estimates import Estimates
from sfvjax.evidence.pooled.model import Pooled, PooledModel
from sfvjax.evidence.pooled.weighed import Weighed
from sfvjax.evidence.protocol import LabelledClaims
from sfvjax.losses import Log, Loss
from sfvjax.notes import Kind, add_note
from sfvjax.solver.arrays import Array

# Each block of the correction's parameters, with the standard deviation of its prior.
_SPREADS = {"features": 1.0, "claim": 0.5, "confidence": 0.5, "presence": 0.2, "type": 0.6, "claim_in_type": 0.4}
_LEAST_SHRINKAGE = 1e-6
_MAX_PAIRS = 100_000  # Beyond this many pairs of source and slot type, they get no parameters.
_SCORE_MARGIN = 1e-12  # Keeps the log score finite where a bound forces a probability to 0.
_PROBES = (0.1, 0.3, 0.5, 0.7, 0.9)  # The probabilities at which a loss is tested for being proper.
_FLAT_SLOPE = 1e-5  # Relative to the curvature, a smaller slope than this is float32's rounding.


@dataclass(frozen=True)
class Learned(Pooled):
    """`Pooled`, corrected on training labels by gradient descent through the projection.

    Attributes:
        shrinkage: How strongly the corrections are drawn toward none.
        through_projection: If not, the score is taken before the constraints apply.

    >>> import sfvjax
    >>> from sfvjax.io.simulate import simulate
    >>> claims, gold = simulate(entities=10)
    >>> result = sfvjax.aggregate(claims, evidence=Learned(through_projection=False), train_gold=gold)
    >>> result.model.evidence.fitted["converged"]
    True
    """

    shrinkage: float = 1.0
    through_projection: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("evidence.shrinkage", self.shrinkage, least=_LEAST_SHRINKAGE)

    @property
    def needs_labels(self) -> bool:
        return self.fitted is None

    def restore(self) -> PooledModel:
        model = super().restore()
        if model.estimates.learned is None:
            raise InputError("The fitted estimates are not valid: they have no `learned` correction.")
        return model

    def _corrected(self, estimates: Estimates, held_out: Weighed, labelled: LabelledClaims) -> Estimates:
        """Minimise the loss of the labelled candidates, plus a Gaussian prior on the correction's parameters.

        The parameters are `centre + prior_scale * theta`, so that `theta` has a standard normal prior. The centre is
        0, or an earlier fit. Constraints that join slots are left out.
        """
        import jax  # Only training pays for importing JAX and optax.

        from sfvjax.evidence.minimise import minimise

        table, sources, loss = labelled.table, len(estimates.sources), _proper_loss(labelled.loss)
        provenance, label = correction.fit_provenance(held_out, labelled.gold, labelled.label, sources)
        earlier = estimates.learned
        types = sorted({*table.types, *(earlier.types if earlier else ())})
        if earlier is not None:
            earlier = earlier.laid_over(np.arange(sources), types)
            provenance = provenance if any(provenance) else earlier.provenance
        weighed = correction.with_provenance(held_out, provenance)
        blocks = correction.design(weighed, sources, types, with_pairs=sources * len(types) <= _MAX_PAIRS)
        widths = [block.shape[1] for block in blocks.values()]
        prior_scale = np.repeat([_SPREADS[name] for name in blocks], widths) / np.sqrt(self.shrinkage)
        centre = np.concatenate([_centre(earlier, name, width) for name, width in zip(blocks, widths, strict=True)])
        design = _by_candidate_then_slot(blocks, weighed)
        count, loss_scale = len(label), _curvature(Log()) / _curvature(loss)

        def objective(theta: Array, entries: tuple, start: Array, weight: Array, label: Array) -> Array:
            value, row, column = entries
            change = jax.ops.segment_sum(value * (centre + prior_scale * theta)[column], row, design.shape[0])
            log_odds = start + change[:count] + change[count + table.slot]
            x = jax.nn.sigmoid(log_odds).clip(correction.MARGIN, 1 - correction.MARGIN)
            if self.through_projection:
                x = solver.solve(x, np.arange(count), table.slot, weight=weight, bound=labelled.bound, loss=loss).x
            return loss_scale * loss(x.clip(_SCORE_MARGIN, 1 - _SCORE_MARGIN), label).sum() + theta @ theta / 2

        data = (design.data, design.row, design.col), correction.start(weighed), weighed.term_weight, label
        theta, converged = minimise(objective, len(prior_scale), *data)
        parameters = np.split(centre + prior_scale * theta, np.cumsum(widths)[:-1])
        by_block = {name: values.tolist() for name, values in zip(blocks, parameters, strict=True)}
        learned = Correction(types=types, provenance=provenance, **by_block)
        return replace(estimates, learned=learned, converged=estimates.converged and converged)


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
    import jax

    targets = jax.numpy.array(_PROBES)
    slopes = jax.grad(lambda x: loss(x, targets).sum())(targets)
    tolerance = _FLAT_SLOPE * _curvature(loss)
    return bool(abs(slopes).max() <= tolerance)


def _curvature(loss: Loss) -> float:
    """The second derivative at even odds. Scaling by it gives the prior the same strength under any loss."""
    import jax

    even = jax.numpy.array(0.5)
    return float(jax.grad(jax.grad(loss))(even, even))


def _by_candidate_then_slot(blocks: dict[str, sp.csr_array], weighed: Weighed) -> sp.coo_array:
    """All blocks side by side, with a row for each candidate, and below those a row for each slot."""
    table, candidates = weighed.table, len(weighed.probability)
    own_row = {"features": np.arange(candidates), "type": np.arange(candidates)}
    own_row["presence"] = candidates + np.arange(len(table.slots))

    def moved(name: str) -> sp.csr_array:
        entries, row = blocks[name].tocoo(), own_row.get(name, table.candidate)
        shape = candidates + len(table.slots), entries.shape[1]
        return sp.csr_array((entries.data, (row[entries.row], entries.col)), shape)

    return sp.hstack([moved(name) for name in blocks], format="coo")
