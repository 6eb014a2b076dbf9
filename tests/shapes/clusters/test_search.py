from itertools import combinations

import numpy as np
import pytest

import sfvjax
from sfvjax.shapes.clusters.agreement import Agreement
from sfvjax.shapes.clusters.ensemble import MISSED, UNCOVERED, Profiles
from sfvjax.shapes.clusters.search import best_clusters


def noisy(seed, errors, items=400, missed=0.0):
    """The truth, and int[items, sources]. A source misplaces its share of the items, and splits some clusters."""
    rng = np.random.default_rng(seed)
    truth, columns = rng.zipf(1.5, items) % (items // 3), []
    for error in errors:
        label = np.where(rng.random(items) < error, rng.permutation(truth), truth)
        label = 2 * label + ((rng.random(items) < error)[label] & (rng.random(items) < 0.4))
        columns.append(np.where(rng.random(items) < missed, MISSED, label))
    return truth, np.stack(columns, axis=1)


def affinities(matrix, weight):
    votes = (matrix[:, None] >= 0) & (matrix >= 0)
    return (votes * ((matrix[:, None] == matrix) - 0.5)) @ weight * ~np.eye(len(matrix), dtype=bool)


def objective(affinity, cluster):
    return (affinity * (cluster[:, None] == cluster)).sum() / 2


def searched(matrix, weight):
    profiles, profile = Profiles.of(matrix)
    return best_clusters(profiles, weight)[profile]


def partitions(count):
    if count == 1:
        yield [0]
        return
    for rest in partitions(count - 1):
        yield from ([*rest, label] for label in range(max(rest) + 2))


def as_sets(labels):
    return {frozenset(np.flatnonzero(labels == label)) for label in set(labels) - {-1}}


def b_cubed(truth, sources, **options):
    return sfvjax.score_clusters(truth, sfvjax.aggregate_clusters(list(sources.T), **options).labels)["bcub"]["f1"]


def test_small_problems_are_nearly_always_solved_exactly():
    every, gaps = np.array(list(partitions(7))), []
    together = every[:, :, None] == every[:, None, :]
    for seed in range(60):
        rng = np.random.default_rng(seed)
        matrix, weight = rng.choice([MISSED, 0, 0, 1, 1, 2], (7, 4)), rng.dirichlet([3] * 4)
        affinity = affinities(matrix, weight)
        gaps.append((together * affinity).sum(axis=(1, 2)).max() / 2 - objective(affinity, searched(matrix, weight)))
    assert np.mean(np.array(gaps) < 1e-9) >= 0.85
    assert max(gaps) < 0.5


@pytest.mark.parametrize("seed", range(5))
def test_no_source_is_better_and_no_split_or_merge_gains(seed):
    _, matrix = noisy(seed, [0.2, 0.3, 0.3, 0.4], items=120, missed=0.1)
    weight = np.array([0.3, 0.27, 0.23, 0.2])
    cluster, affinity = searched(matrix, weight), affinities(matrix, weight)
    assert objective(affinity, cluster) > max(objective(affinity, column) for column in matrix.T)
    assert (affinity * (cluster[:, None] == cluster)).sum(axis=1).min() > -1e-9
    members = [cluster == label for label in set(cluster)]
    assert max(affinity[one][:, other].sum() for one, other in combinations(members, 2)) < 0.5


def test_a_chain_of_links_does_not_collapse():
    item = np.arange(300)
    matrix = np.stack([(item + shift) // 3 for shift in range(3)], axis=1)  # Two of the three link each neighbour.
    assert np.bincount(searched(matrix, np.full(3, 1 / 3))).max() <= 4


@pytest.mark.parametrize("seed", range(6))
def test_the_order_and_the_names_of_sources_and_items_do_not_matter(seed):
    _, matrix = noisy(seed, [0.3] * 4, items=150)
    rng = np.random.default_rng(seed)
    for preset in ("auto", "paper"):
        labels = sfvjax.aggregate_clusters(dict(zip("abcd", matrix.T, strict=True)), preset=preset).labels
        order, again = rng.permutation(len(matrix)), np.empty(len(matrix), int)
        shuffled = {name: matrix[order, "abcd".index(name)] for name in "cadb"}
        again[order] = sfvjax.aggregate_clusters(shuffled, preset=preset).labels
        assert as_sets(again) == as_sets(labels)

    sets = [list(map(set, as_sets(column))) for column in matrix.T]
    forwards = sfvjax.aggregate_clusters(sets).items
    assert sfvjax.aggregate_clusters([own[::-1] for own in sets[::-1]]).items.equals(forwards)


def test_agreement_is_b_cubed():
    _, matrix = noisy(0, [0.1, 0.4], missed=0.2)
    key, response = ([{f"[{i}, {i}]" for i in own} for own in as_sets(column.clip(-1))] for column in matrix.T)
    f1 = Agreement.of(Profiles.of(matrix)[0]).f1
    assert f1[0, 1] == f1[1, 0] == pytest.approx(sfvjax.score_clusters(key, response)["bcub"]["f1"])


def test_the_agreement_of_many_sources_is_close_to_b_cubed_whatever_their_order():
    _, matrix = noisy(4, np.linspace(0.05, 0.5, 40), items=900, missed=0.1)
    matrix[:300, 1], matrix[:, 2], matrix[:, 3] = UNCOVERED, matrix[:, 0], MISSED
    many, few = (Agreement.of(Profiles.of(part)[0]) for part in (matrix, matrix[:, [0, 1, 2, 3, 20, 39]]))
    assert many.f1[np.ix_(*[[0, 1, 2, 3, 20, 39]] * 2)] == pytest.approx(few.f1, abs=0.025)
    assert (many.f1[0, 2], many.f1[0, 3]) == (1, 0)
    backwards = Agreement.of(Profiles.of(np.where(matrix < 0, matrix, 999 - matrix)[:, ::-1])[0])
    assert backwards.weight[::-1] == pytest.approx(many.weight)


def test_copies_are_found_among_many_sources():
    _, matrix = noisy(5, [0.1] * 20 + [0.5], items=1000)
    sources = Agreement.of(Profiles.of(np.hstack([matrix, matrix[:, [20] * 29]]))[0])
    assert sources.weight[20:].sum() < sources.weight[:20].min()


def test_better_sources_weigh_more():
    truth, matrix = noisy(1, [0.02, 0.15, 0.3, 0.5])
    assert sfvjax.aggregate_clusters(list(matrix.T)).sources["weight"].is_sorted(descending=True)
    assert b_cubed(truth, matrix) > b_cubed(truth, matrix, preset="paper")


@pytest.mark.parametrize("changed", [0, 0.002])
def test_copies_of_a_poor_source_count_about_once(changed):
    truth, matrix = noisy(2, [0.1, 0.1, 0.1, 0.5], items=1000)
    rng = np.random.default_rng(0)
    copies = np.where(rng.random((len(truth), 9)) < changed, 0, matrix[:, [3]])
    padded = np.hstack([matrix, copies])
    assert b_cubed(truth, padded) > b_cubed(truth, matrix) - 0.01 > b_cubed(truth, padded, preset="paper") + 0.1


def test_good_sources_are_not_taken_for_copies_beside_wild_ones():
    truth, matrix = noisy(3, [0.02, 0.02, 0.02, 0.9, 0.9], items=1000)
    assert b_cubed(truth, matrix) > 0.95
