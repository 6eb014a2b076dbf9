"""Pooled evidence with a correction that is trained on labels, by differentiating through the projection."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp

from sfvjax._util.checks import check_number
from sfvjax.errors import InputError
from sfvjax.evidence.pooled import correction, pool
from sfvjax.evidence.pooled.estimates import Correction
from sfvjax.evidence.pooled.model import Pooled, PooledModel
from sfvjax.evidence.protocol import EvidenceModel, LabelledClaims
from sfvjax.losses import Log
from sfvjax.solver import solve

_LEAST_SHRINKAGE = 1e-6
_MAX_PAIRS = 100_000  # Beyond this many pairs of source and slot type, they get no parameters.
_STEPS, _MEMORY = 150, 20
_BACKTRACK, _MAX_BACKTRACKS = 0.3, 12
_SCORE_MARGIN = 1e-12  # Keeps the log score finite where a bound forces a probability to 0.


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
    >>> result.model.evidence.estimates.learned.types[:2]
    ['children', 'city_of_birth']
    """

    shrinkage: float = 1.0
    through_projection: bool = True

    def __post_init__(self) -> None:
        check_number("evidence.shrinkage", self.shrinkage, least=_LEAST_SHRINKAGE)

    @property
    def needs_labels(self) -> bool:
        return self.fitted is None

    def restore(self) -> PooledModel:
        model = super().restore()
        if model.estimates.learned is None:
            raise InputError("The fitted estimates are not valid: they have no `learned` correction.")
        return model

    def train(self, model: EvidenceModel, labelled: LabelledClaims) -> EvidenceModel:
        if self.fitted is not None:
            return model
        assert isinstance(model, PooledModel)
        learned = self._fit_correction(model, labelled)
        return replace(model, estimates=replace(model.estimates, learned=learned))

    def _fit_correction(self, model: PooledModel, labelled: LabelledClaims) -> Correction:
        """Minimise the log score of the labelled candidates, plus a Gaussian prior on the parameters.

        The parameters are `theta * prior_scale`, so that `theta` has a standard normal prior. Constraints that join
        slots are left out.
        """
        table, sources = labelled.table, len(model.estimates.sources)
        pooled = pool.apply(model.estimates, table, labelled.weight)
        provenance, label = correction.fit_provenance(pooled, labelled.gold, labelled.label, sources)
        with_pairs = sources * len(table.types) <= _MAX_PAIRS
        blocks = correction.design(pooled, correction.row_trust(pooled, provenance), sources, table.types, with_pairs)
        widths = [block.shape[1] for block in blocks.values()]
        prior_scale = np.repeat([correction.SPREADS[name] for name in blocks], widths) / np.sqrt(self.shrinkage)
        # The rows of "presence" are slots: they go beneath the candidates' rows, and are added to them below.
        candidate_rows = [block * (name != "presence") for name, block in blocks.items()]
        slot_rows = [block * (name == "presence") for name, block in blocks.items()]
        design = sp.block_array([candidate_rows, slot_rows], format="coo")
        design.eliminate_zeros()
        count = len(label)

        def objective(theta: jax.Array, entries: jax.Array, row: jax.Array, column: jax.Array) -> jax.Array:
            change = jax.ops.segment_sum(entries * (theta * prior_scale)[column], row, 2 * count)
            log_odds = correction.start(pooled) + change[:count] + change[count + table.slot]
            x = jax.nn.sigmoid(log_odds).clip(correction.MARGIN, 1 - correction.MARGIN)
            if self.through_projection:
                x = solve(x, np.arange(count), table.slot, weight=pooled.firmness, bound=labelled.bound, loss=Log()).x
            log_score = Log()(x.clip(_SCORE_MARGIN, 1 - _SCORE_MARGIN), jnp.asarray(label)).sum()
            return log_score + theta @ theta / 2

        with jax.enable_x64():
            theta = np.asarray(_minimise(objective, len(prior_scale), design.data, design.row, design.col))
        parameters = np.split(theta * prior_scale, np.cumsum(widths)[:-1])
        by_block = {name: values.tolist() for name, values in zip(blocks, parameters, strict=True)}
        return Correction(types=table.types, provenance=provenance, **by_block)


def _minimise(objective: Callable[..., jax.Array], size: int, *data: np.ndarray) -> jax.Array:
    """L-BFGS from zero, with a backtracking search, since the projection puts kinks in the objective."""
    import optax  # Only training pays for this import.

    optimiser = optax.lbfgs(memory_size=_MEMORY, linesearch=None)
    evaluate, update = jax.jit(jax.value_and_grad(objective)), jax.jit(optimiser.update)
    data = jax.device_put(data)
    theta = jnp.zeros(size)
    state = optimiser.init(theta)
    value, gradient = evaluate(theta, *data)
    for _ in range(_STEPS):
        step, state = update(gradient, state, theta)
        for length in _BACKTRACK ** np.arange(_MAX_BACKTRACKS):
            new_value, new_gradient = evaluate(theta + length * step, *data)
            if new_value < value:
                break
        else:
            break
        theta, value, gradient = theta + length * step, new_value, new_gradient
    return theta
