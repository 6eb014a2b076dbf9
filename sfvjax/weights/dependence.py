"""Tell sources that share errors from sources that agree because they are right. Tables and clusterings both use this.

If sources err independently, the agreement of any two beyond chance is a product, `skill[j] * skill[k]`, where the
skill is how well each follows the truth. So the matrix of agreements has rank one, whatever the truth is. We fit that
form robustly, and cluster the pairs that lie well above it into *families*. Good independent sources fit it, and so do
any three sources.

The agreements always allow a second reading of a family: that it is right, and that the sources which contradict it
share their errors. Agreement is not copying (Dong, Berti-Equille and Srivastava, 2009), so a family stands only if
enough *witnesses* contradict it together.

Among a few sources, copies of a poor one look like perfect ones. Only labels tell those apart, since they show the
errors. Whether agreements or labels give the correlation of each pair's errors, the pairs are clustered in one way.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # It loads `cluster`, which is slow to import, only when that is used.

from sfvjax._util.segments import sums

_LEAST_CORRELATION = 0.25  # Of a family's errors. Real, unrelated sources also lie somewhat above rank one.
_LEAST_KAPPA = 0.6  # Hard slots alone make the errors of unrelated sources correlate, but less than this.
_FIT_ROUNDS = 40  # Each goes half of the way, so this many leave the skills settled.
_PRIOR_ANSWERS = 1  # Draws a skill toward 1/2 where the agreements leave it open.
_MISFIT = 0.05  # How far real, unrelated sources lie from rank one, beyond sampling error.
_STANDARD_ERRORS = 2  # Excess agreement counts only beyond this many, which chance seldom reaches.
_HEADROOM = 0.1  # Keeps the correlation small where the accuracies already explain nearly full agreement.
_LOOK_ALIKE_POWER = 4  # Agreement to this power is about 1 for near-copies, and about 0 for other sources.
_EXACT_COPY_POWER = 50  # And to this power it is .6 at an agreement of .99, but .2 at .97.
_WITNESS_SKILL = 1 / 3  # As a share of the best outsider's. A source that answers at random witnesses nothing.
# Copies cost nothing to make, so beyond a few their number says no more. Identical sources are the likelier copies.
_ENOUGH_WITNESSES, _ENOUGH_AGAINST_IDENTICAL = 5, 3
_IDENTICAL = 0.99  # Independent sources would have to be right in all but one of 200 answers to agree this well.
_TINY = 1e-9  # Keeps a divisor above 0.


@dataclass(frozen=True, eq=False)
class Dependence:
    """A reading of the sources' agreements, as their skills and their families.

    Attributes:
        agreement: [sources, sources], beyond chance, and 0 on the diagonal.
        overlap: [sources, sources], how many answers each agreement rests on, and 0 on the diagonal.
        skill: [sources], from 0 to 1.
    """

    agreement: np.ndarray
    overlap: np.ndarray
    skill: np.ndarray

    @classmethod
    def fit(cls, agreement: np.ndarray, overlap: np.ndarray) -> "Dependence":
        """The reading in which look-alikes count as one, unless too few witnesses contradict its largest family."""
        shrunk = _shrunk(agreement, overlap)
        as_copies = cls(agreement, overlap, _fit_rank_one(shrunk, overlap, _look_alike_weight(shrunk)))
        largest = np.lexsort((as_copies.closeness, np.bincount(as_copies.family)))[-1]
        return as_copies if as_copies.is_witnessed(largest) else as_copies.taking_as_right(largest)

    @cached_property
    def family(self) -> np.ndarray:
        """int[sources], numbered from 0. An independent source is a family by itself."""
        return _linked(self._pair_correlation, _LEAST_CORRELATION)

    def correlation(self, open_share: float) -> np.ndarray:
        """float[families], that of the errors of any two members, or 0 if they are taken to be independent.

        Where answers come from a few labels, experts among weak sources that share errors look just like copies. So

            copy_probability = max(closeness ^ 50, 1 - relative skill ^ 2, open_share)

        which is high for exact copies, for members whom the others confirm less than each other, and for open answers.

        Args:
            open_share: The share of the answers that are not one of a few labels.
        """
        exactness = self.closeness**_EXACT_COPY_POWER
        weakness = 1 - self._relative_skill**2
        copy_probability = np.maximum(np.maximum(exactness, weakness), open_share)
        correlation = copy_probability * _mean_within(self._pair_correlation, self.family)
        return np.where(correlation >= _LEAST_CORRELATION, correlation, 0)

    @cached_property
    def closeness(self) -> np.ndarray:
        """float[families], the mean agreement of two members. It is 0 for a family of one."""
        return _mean_within(self.agreement.clip(0, 1), self.family)

    @property
    def _relative_skill(self) -> np.ndarray:
        """float[families]: the members' mean skill over that of all other sources."""
        source_weight = _look_alike_weight(_shrunk(self.agreement, self.overlap))
        inside = sums(self.skill, self.family) / np.bincount(self.family)
        outside_total = source_weight @ self.skill - sums(source_weight * self.skill, self.family)
        outside_count = source_weight.sum() - sums(source_weight, self.family)
        return (inside * outside_count + _TINY) / (outside_total.clip(0) + _TINY)

    @cached_property
    def _pair_correlation(self) -> np.ndarray:
        """[sources, sources]: of the disagreement that the skills predict, the share that is missing."""
        explained = np.outer(self.skill, self.skill)
        excess = _shrunk(self.agreement, self.overlap) - explained - _STANDARD_ERRORS / np.sqrt(self.overlap + 1)
        return (excess / (1 - explained + _HEADROOM)).clip(0, 1)

    def is_witnessed(self, family: int) -> bool:
        """Whether its witnesses are as many as its members, or enough against any number."""
        is_member = self.family == family
        if is_member.sum() == 1:
            return True
        outsiders = self.skill[~is_member]
        witnesses = (outsiders > _WITNESS_SKILL * outsiders.max(initial=0)).sum()
        enough = _ENOUGH_AGAINST_IDENTICAL if self.closeness[family] >= _IDENTICAL else _ENOUGH_WITNESSES
        return witnesses >= min(is_member.sum(), enough)

    def taking_as_right(self, family: int) -> "Dependence":
        """The reading in which the members' skills explain all their agreement.

        Their skills rise by a factor and the others' fall by it, so each product of a member and an outsider stays.
        """
        is_member = self.family == family
        factor = np.sqrt(self.closeness[family]) / max(self.skill[is_member].mean(), _TINY)
        skill = np.where(is_member, self.skill * factor, self.skill / factor)
        return Dependence(self.agreement, self.overlap, skill.clip(0, 1))


def families_by_errors(
    overlap: np.ndarray, errors: np.ndarray, same_errors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """From labelled slots, each source's family and the correlation of each family's errors.

    A pair's correlation is Cohen's kappa for making the same error, as if any two independent errors were the same:

        by_chance = errors[j, k] * errors[k, j] / overlap[j, k]
        kappa = (same_errors[j, k] - by_chance) / ((errors[j, k] + errors[k, j]) / 2 - by_chance)

    Args:
        overlap: [sources, sources], how many slots both answer.
        errors: [sources, sources], in how many of those the first is wrong.
        same_errors: [sources, sources], how many wrong values both give.
    """
    by_chance = errors * errors.T / overlap.clip(1)
    kappa = ((same_errors - by_chance) / ((errors + errors.T) / 2 - by_chance).clip(1)).clip(0, 1)
    # Few errors say little, and so do few right answers.
    informative = np.minimum(errors, errors.T).clip(max=overlap - np.maximum(errors, errors.T))
    family = _linked(kappa - 1 / np.sqrt(informative + 1), _LEAST_KAPPA)
    return family, _mean_within(kappa, family)


def effective_weight(count: np.ndarray, correlation: np.ndarray | float) -> np.ndarray:
    """What each of `count` equally correlated observations is worth in independent ones.

    That is one over Kish's design effect, `1 + (count - 1) * correlation`.
    """
    return 1 / (1 + (count - 1).clip(0) * correlation)


def _linked(correlation: np.ndarray, least: float) -> np.ndarray:
    """int[sources], their clusters by average linkage of the pairs' correlations down to `least`."""
    distance = 1 - correlation[np.triu_indices(len(correlation), k=1)]
    if distance.min(initial=1) > 1 - least:
        return np.arange(len(correlation))
    hierarchy = scipy.cluster.hierarchy
    return hierarchy.fcluster(hierarchy.linkage(distance, "average"), 1 - least, "distance") - 1


def _mean_within(pairs: np.ndarray, cluster: np.ndarray) -> np.ndarray:
    """float[clusters]: the mean over the pairs of members, or 0 for a cluster of one."""
    together = (cluster[:, None] == cluster) & ~np.eye(len(cluster), dtype=bool)
    return sums((pairs * together).sum(axis=1), cluster) / sums(together.sum(axis=1), cluster).clip(1)


def _shrunk(agreement: np.ndarray, overlap: np.ndarray) -> np.ndarray:
    """As if each pair had one more answer, with chance agreement."""
    return agreement * overlap / (overlap + 1)


def _look_alike_weight(agreement: np.ndarray) -> np.ndarray:
    """float[sources]: about one over the number of sources that look like it, itself included."""
    return 1 / (1 + (agreement.clip(0) ** _LOOK_ALIKE_POWER).sum(axis=1))


def _fit_rank_one(agreement: np.ndarray, overlap: np.ndarray, source_weight: np.ndarray) -> np.ndarray:
    """The `a` for which `agreement[j, k]` is nearest to `a[j] * a[k]`, by iteratively reweighted least squares.

    A pair that agrees too much gets Cauchy's weight, so that it hardly affects the result. Each
    step goes half of the way, which keeps the simultaneous updates from oscillating.
    """
    variance = 1 / (overlap + 1) + _MISFIT**2
    precision = source_weight * (overlap > 0) / variance
    mean_agreement = (precision * agreement).sum(axis=1) / precision.sum(axis=1).clip(_TINY)
    skill = np.sqrt(mean_agreement.clip(_MISFIT**2))
    for _ in range(_FIT_ROUNDS):
        excess = (agreement - np.outer(skill, skill)).clip(0)
        weight = precision / (1 + excess**2 / variance)
        least_squares = ((weight * agreement) @ skill + _PRIOR_ANSWERS / 2) / (weight @ skill**2 + _PRIOR_ANSWERS)
        skill = (skill + least_squares.clip(0, 1)) / 2
    return skill
