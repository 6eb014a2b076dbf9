"""Other methods of truth inference, to compare with. Each takes a `Task` and gives its score, or None if it cannot run.

They see each source's most confident answer, and no confidences. BWA and EBCC are our own implementations, which have
not been compared with their authors' code.
"""

import warnings
from typing import NamedTuple

import numpy as np
import polars as pl
import scipy.sparse as sp
from scipy.special import digamma, entr, gammaln, softmax
from tasks import SLOT

MOST_LABELS = 20  # With more, the answers are taken to be open.
MOST_ROUNDS = 500
TOLERANCE = 1e-3

BWA_PRIOR_CLAIMS = 15
EBCC_SUBTYPES, EBCC_SUBTYPE_COUNT = 10, 0.1
EBCC_RIGHT_COUNT, EBCC_WRONG_COUNT = 4, 1
EBCC_STARTS = 10  # The one with the highest bound is kept.


class Answers(NamedTuple):
    """An item is a single-valued slot or one value of a list. The arrays have an element for each answer.

    Attributes:
        items, labels: What the numbers in `item` and `label` stand for.
    """

    item: np.ndarray
    worker: np.ndarray
    label: np.ndarray
    items: pl.DataFrame
    labels: pl.Series

    @classmethod
    def of(cls, task):
        """Where F1 is the measure, each source that answers a slot says yes or no to each of its candidates."""
        said, keys = task.responses(), SLOT
        if task.by_accuracy:
            said = said.with_columns(label="value")
        else:
            keys = [*SLOT, "value"]
            asked = said.select("source", *SLOT).unique().join(said.select(keys).unique(), on=SLOT)
            said = asked.join(said.with_columns(label=True), on=["source", *keys], how="left").fill_null(False)
        said = said.sort("source", *keys, "label")
        numbers = said.select(pl.struct(keys).rank("dense").alias("item"), pl.col("source", "label").rank("dense"))
        item, worker, label = (numbers.to_numpy().astype(int) - 1).T
        return cls(item, worker, label, said.select(keys).unique().sort(keys), said["label"].unique().sort())

    @property
    def is_closed(self):
        return len(self.labels) <= MOST_LABELS

    def by_label(self):
        """For each label, an [items, workers] matrix of its answers."""
        shape = len(self.items), self.worker.max() + 1
        entries = [(self.label == label).astype(float) for label in range(len(self.labels))]
        return [sp.csr_array((own, (self.item, self.worker)), shape) for own in entries]

    def score(self, task, label):
        """`label` is int[items]."""
        chosen = self.labels.gather(label)
        if task.by_accuracy:
            return task.score(self.items.with_columns(value=chosen, accepted=True))
        return task.score(_as_responses(task, self.items.filter(chosen)))


def _as_responses(task, values):
    """A single-valued slot keeps its most common value, and each value takes its most common provenance."""
    said, keys = task.responses(), [*SLOT, "value"]
    cited = [pl.col("provenance").mode().min()] if "provenance" in said.columns else []
    values = values.join(said.group_by(keys).agg(pl.len(), *cited), on=keys).sort("len", "value", descending=True)
    return task.first_if_single(values).with_columns(accepted=True)


def dawid_skene(task):
    """crowd-kit's."""
    from crowdkit.aggregation import DawidSkene

    answers = Answers.of(task)
    frame = pl.DataFrame({"task": answers.item, "worker": answers.worker, "label": answers.label}).to_pandas()
    with warnings.catch_warnings(action="ignore"):
        return answers.score(task, DawidSkene(n_iter=100).fit_predict(frame).sort_index().to_numpy())


def bwa(task):
    """The Bayesian weighted average of Li, Rubinstein and Cohn (WWW 2019), for each label against the rest.

    Open answers share no labels, so there all the candidates form one problem.
    """
    answers = Answers.of(task)
    if answers.is_closed:
        by_label = answers.by_label()
        asked, labels = sum(by_label), len(by_label)
        error_rate = 4 * (1 - 1 / labels) * np.mean([_vote_error(asked, said) for said in by_label])
        strength = np.stack([_weighted_average(asked, said, error_rate) for said in by_label], axis=1)
        return answers.score(task, strength.argmax(axis=1))
    table = task.table
    said = sp.csr_array((table.is_response.astype(float), (table.candidate, table.source)))
    asked = sp.csr_array((np.ones(len(table.reply_slot)), (table.reply_slot, table.reply_source)))[table.slot]
    return task.accuracy(_weighted_average(asked, said, 2 * _vote_error(asked, said)))


def _vote_error(asked, said):
    """The mean squared distance of a 0/1 answer from its item's mean."""
    voters, votes = asked.sum(axis=1), said.sum(axis=1)
    return (votes * (1 - votes / voters)).sum() / voters.sum()


def _weighted_average(asked, said, error_rate):
    mean = said.sum(axis=1) / asked.sum(axis=1)
    for _ in range(MOST_ROUNDS):
        squared_error = asked.T @ mean**2 + said.T @ (1 - 2 * mean)
        weight = (BWA_PRIOR_CLAIMS + asked.sum(axis=0)) / (BWA_PRIOR_CLAIMS * error_rate + squared_error)
        previous, mean = mean, (mean.mean() + said @ weight) / (1 + asked @ weight)
        if abs(mean - previous).max() < TOLERANCE:
            break
    return mean


def ebcc(task):
    """Enhanced Bayesian classifier combination, by Li, Rubinstein and Cohn (ICML 2019). It needs a closed label set."""
    answers = Answers.of(task)
    if not answers.is_closed:
        return None
    by_label = answers.by_label()
    fits = [_ebcc_fit(by_label, np.random.default_rng(seed)) for seed in range(EBCC_STARTS)]
    _, belief = max(fits, key=lambda fit: fit[0])
    return answers.score(task, belief.argmax(axis=1))


def _ebcc_fit(by_label, rng):
    """Mean-field variational Bayes. Returns the evidence lower bound, and each [item, class]'s probability."""
    classes, (items, workers) = len(by_label), by_label[0].shape
    said = sp.hstack(by_label, format="csr")  # [items, given x workers]
    votes = np.stack([own.sum(axis=1) for own in by_label], axis=1)
    belief = votes / votes.sum(axis=1, keepdims=True)
    class_prior, subtype_prior = belief.sum(axis=0), np.full((classes, EBCC_SUBTYPES), EBCC_SUBTYPE_COUNT)
    confusion_prior = np.where(np.eye(classes), EBCC_RIGHT_COUNT, EBCC_WRONG_COUNT)[:, None, :, None]
    joint = belief[:, :, None] * rng.dirichlet(np.ones(EBCC_SUBTYPES), (items, classes))
    for _ in range(MOST_ROUNDS):
        answer_counts = (said.T @ joint.reshape(items, -1)).reshape(classes, workers, classes, EBCC_SUBTYPES)
        confusion = confusion_prior + answer_counts  # [given, workers, true, subtypes]
        frequency, subtype = class_prior + belief.sum(axis=0), subtype_prior + joint.sum(axis=0)
        # Right after the Dirichlets' update, the bound is their normalisers plus the entropy, up to a constant.
        bound = _log_beta(confusion, 0) + _log_beta(frequency, 0) + _log_beta(subtype, 1) + entr(joint).sum()
        log_prior = _expected_log(frequency, 0)[:, None] + _expected_log(subtype, 1)
        log_likelihood = said @ _expected_log(confusion, 0).reshape(classes * workers, -1)
        joint = softmax(log_prior.ravel() + log_likelihood, axis=1).reshape(joint.shape)
        previous, belief = belief, joint.sum(axis=2)
        if abs(belief - previous).max() < TOLERANCE:
            break
    return bound, belief


def _expected_log(counts, axis):
    return digamma(counts) - digamma(counts.sum(axis=axis, keepdims=True))


def _log_beta(counts, axis):
    return gammaln(counts).sum() - gammaln(counts.sum(axis=axis)).sum()
