"""Give clusterings the same names for their documents and items, and check that they belong together."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from sfvjax._util.wording import counted, listed, quoted, setting
from sfvjax.data.spelling import as_numbers, is_among, look_alikes
from sfvjax.errors import InputError
from sfvjax.io.clusters.clustering import (
    FIRST,
    ITEM,
    LAST,
    MEMBERSHIP,
    Clustering,
    ClusterLayout,
    are_spans,
    name_of,
    warn,
    without_repeats,
)
from sfvjax.io.clusters.xml import Corpus
from sfvjax.notes import Kind

_DOCUMENTS_SHOWN = 5  # In a message about those that one side lacks.

_USUAL_NOISE = "-1"  # As DBSCAN and its relatives label it. They number their clusters from 0.
_NEGATIVE = r"^-[0-9]+$"


@dataclass(frozen=True, eq=False)
class Pair:
    """A key and a response, with their items matched.

    Both frames have a row for each item in each of its clusters, once:

        document  text. The unit that is scored on its own: a document, or a name in a WePS file.
        item      an integer or text. With `document`, it is equal on both sides exactly for the same item.
        cluster   text: the id as the file gives it, which the task takes as local to the document or not.
        text      what a listing calls the item, or null.
        score     optional, in a response: a float that is higher for a likelier membership.

    `response_field` is the column or the field that held the response's clusters, if it has one.
    `response_documents` are the response's, in its order and under the key's names, unless both have a corpus's format.
    `entities` are those of the key and of the response, if they are APF files. The ACE value is computed from them.
    """

    key: pl.DataFrame
    response: pl.DataFrame
    response_field: str | None = None
    response_documents: Sequence[str] = ()
    entities: tuple[Corpus, Corpus] | None = None


def paired(key: Clustering, response: Clustering, layout: ClusterLayout, overlapping: bool) -> Pair:
    """Unless clusters are `overlapping`, a span that is in two stays in one."""
    if key.texts and not response.documents:
        raise InputError("The response is empty, where a CoNLL key needs its documents. Name the system's output.")
    key, response = _by_index(key, response)
    _check_order(key, response)
    key = _with_documents_of(key, response)
    response = _with_documents_of(response, key)
    if response.rows.is_empty():
        warn("The response has no clusters, so every item of the key is missed.", Kind.COVERAGE)
    if set(response.documents) - {""} or not response.rows.is_empty():
        check_documents(key.documents, response.documents)
    ours = _memberships(replace(key, rows=key.rows.drop("score", strict=False)), layout)
    theirs = _memberships(response, layout).filter(pl.col("document").is_in(key.documents))
    if not overlapping:
        ours, theirs = _with_each_span_once(ours), _with_each_span_once(theirs)
    _check_items(ours, theirs, layout.partial_key)
    is_copy = bool(key.rival_fields or response.rival_fields) and _partition(ours) == _partition(theirs)
    _check_field(key, "key", is_copy, layout)
    _check_field(response, "response", is_copy, layout)
    return Pair(ours, theirs, response.field, response.documents)


def aligned(sides: Mapping[str, Clustering], layout: ClusterLayout) -> dict[str, Clustering]:
    """Several sources under the same names for documents and items, with one row for each membership."""
    first = next(iter(sides.values()))
    has_one_index = all(side.index is not None and side.index.equals(first.index) for side in sides.values())
    if has_one_index or any(map(_has_only_positions, sides.values())):
        _check_sizes({name: side.length for name, side in sides.items()}, "labels")
    else:
        sides = {name: replace(_indexed(side), length=None, index=None) for name, side in sides.items()}

    texts = {name: text for side in sides.values() for name, text in (side.texts or {}).items()}
    for document in texts:
        own = {name: side.texts[document] for name, side in sides.items() if side.texts and document in side.texts}
        _check_sizes({name: len(text.tokens) for name, text in own.items()}, f"tokens in {quoted(document)}")
    if any(side.is_in_order and side.documents for side in sides.values()):
        counts = {name: len(set(side.documents)) or None for name, side in sides.items()}
        _check_sizes(counts, "documents, some with no names")
    named = (side for side in sides.values() if not side.is_in_order and set(side.documents) - {""})
    model = Clustering(first.rows, list(texts), texts=texts) if texts else next(named, replace(first, documents=[]))

    sides = {name: _with_documents_of(side, model) for name, side in sides.items()}
    return {
        name: replace(side, rows=_with_each_span_once(_memberships(side, layout)).select(MEMBERSHIP), is_labelled=False)
        for name, side in sides.items()
    }


def restricted(pair: Pair, layout: ClusterLayout) -> Pair:
    """With a partial key, the response is cut down to its items."""
    if not layout.partial_key:
        return pair
    return replace(pair, response=pair.response.join(pair.key, on=ITEM, how="semi"))


def with_noise_alone(rows: pl.DataFrame, layout: ClusterLayout) -> pl.DataFrame:
    """One side's rows, in which each item that is labelled as noise has a cluster of its own."""
    labels = rows["cluster"].unique()
    tokens = [_USUAL_NOISE] if layout.noise is None else [name_of(label) for label in layout.noise]
    noise = labels.filter(is_among(labels, pl.Series(tokens, dtype=pl.String)))
    if noise.is_empty():
        return rows
    is_noise = rows["cluster"].is_in(noise.implode())
    if layout.noise is None and is_noise.sum() > 1:
        _check_unsigned(labels, layout)
    own_id = pl.format("noise: {} {}", "document", "item")
    return rows.with_columns(cluster=pl.when(is_noise).then(own_id).otherwise("cluster"))


def check_documents(key: Collection[str], response: Collection[str], where: str = "") -> None:
    """Refuse sides that share no document, and warn of those that only one side has. `where` begins the error."""
    wanted, given = set(key), set(response)
    if wanted.isdisjoint(given):
        raise InputError(
            f"{where}The key and the response have no document in common: the key has "
            f"{listed(sorted(wanted), _DOCUMENTS_SHOWN)}, and the response {listed(sorted(given), _DOCUMENTS_SHOWN)}. "
            "Name the documents alike on both sides."
        )
    for names, sentence in (
        (wanted - given, "The response lacks {} of the key, scored as missed: {}."),
        (given - wanted, "Ignored {} of the response that the key lacks: {}."),
    ):
        if names:
            warn(
                sentence.format(counted(len(names), "document"), listed(sorted(names), _DOCUMENTS_SHOWN)), Kind.COVERAGE
            )


def check_two_fields(key: Clustering, response: Clustering, layout: ClusterLayout) -> None:
    """One input for both sides is meant to give two clusterings, unless it has no other or the user names both."""
    if key.field == response.field and response.other_fields and len(layout.fields) < 2:
        raise InputError(
            f"The key and the response are both the field {key.field!r} of the same input, which also has "
            f"{listed(response.other_fields)}. Name the true clusters in {layout.setting('key_field')}, and the "
            f"predicted ones in {layout.setting('response_field')}."
        )


def check_can_link(rows: pl.DataFrame, items: pl.DataFrame, layout: ClusterLayout) -> None:
    """Refuse to work within documents of one item each, where the clusters in `rows` could only lie across them."""
    if items["document"].is_unique().all() and rows["cluster"].n_unique() < rows.n_unique(["document", "cluster"]):
        raise InputError(
            "Every document has only one item, so no two items can share a cluster within a document. "
            f"Set {layout.setting('level', 'cross')}, since the clusters reach across the documents."
        )


def empty_key_error(key: object, remedy: str = "Give the true clusters.") -> InputError:
    return InputError(f"The key ({key}) has no item in any cluster, so nothing can be scored. {remedy}")


def _by_index(key: Clustering, response: Clustering) -> tuple[Clustering, Clustering]:
    """A pandas Series names its items by its index, unless the other side knows only positions."""
    both_indexed = key.index is not None and response.index is not None
    only_positions = any(map(_has_only_positions, (key, response)))
    if only_positions or (both_indexed and key.index.equals(response.index)):
        if None not in (key.length, response.length) and key.length != response.length:
            raise InputError(
                f"The key has {key.length:,} labels and the response has {response.length:,}. "
                "Give each side one label for each item, in the same order."
            )
        return key, response
    if both_indexed and not (key.index.isin(response.index).all() or response.index.isin(key.index).all()):
        raise InputError("The two Series have different indexes. Index them alike, or give arrays in one order.")
    return _indexed(key), _indexed(response)


def _has_only_positions(side: Clustering) -> bool:
    return side.length is not None and side.index is None


def _indexed(side: Clustering) -> Clustering:
    if side.index is None:
        return side
    if not side.index.is_unique:
        raise InputError("The index of a Series repeats, so it cannot name the items. Give arrays in one order.")
    names = pl.Series([name_of(label) for label in side.index], dtype=pl.String)
    return replace(side, rows=side.rows.with_columns(item=names.gather(side.rows["item"].cast(pl.UInt32))))


def _check_sizes(sizes: Mapping[str, int | None], what: str) -> None:
    example = {size: name for name, size in sizes.items() if size is not None}
    if len(example) > 1:
        counts = " and ".join(f"{quoted(name)} has {size:,}" for size, name in sorted(example.items())[:2])
        raise InputError(f"The sources differ in their number of {what}: {counts}. Give each the same, in one order.")


def _check_order(key: Clustering, response: Clustering) -> None:
    """Documents without names can only be matched in order."""
    counts = len(key.documents), len(response.documents)
    if not (key.is_in_order or response.is_in_order) or counts[1] == 0 or counts == (1, 1):
        return
    remedy = f"If a field names them, give it in {setting('columns.document')}."
    if counts[0] != counts[1] or key.is_labelled or response.is_labelled:
        raise InputError(
            f"The key's {counts[0]:,} documents cannot be matched to {counts[1]:,} without names. {remedy}"
        )
    warn(f"The documents have no names, so they are matched in order. {remedy}", Kind.ASSUMED)


def _with_documents_of(side: Clustering, other: Clustering) -> Clustering:
    """A side under the other's names, if that is CoNLL, or if this side names no documents."""
    tokens = {name: len(text.tokens) for name, text in (other.texts or {}).items()}
    names = {alias: name for name in tokens for alias in _json_names(name) if alias not in tokens}
    if side.is_in_order and side.documents and other.documents:
        names = dict(zip(side.documents, other.documents, strict=True))
    elif set(side.documents) == {""} and len(set(other.documents)) == 1:
        names[""] = other.documents[0]
    rows = side.rows.with_columns(pl.col("document").replace(names))
    if tokens:
        size = pl.col("document").replace_strict(tokens, default=None, return_dtype=pl.Int64)
        outside = rows.filter(LAST.is_null() | (FIRST > LAST) | (size <= LAST))
        for document, item in outside.select(ITEM).iter_rows():
            raise InputError(
                f"{quoted(item)} is not a span of the CoNLL document {document!r}. Give each mention as its first "
                "and last token, counted from 0 over the document."
            )
    return replace(side, rows=rows, documents=[names.get(name, name) for name in side.documents])


def _json_names(name: str) -> list[str]:
    """What coreference systems call a CoNLL document in JSON.

    >>> _json_names("nw/story; part 2")
    ['nw/story_2', '(nw/story); part 2', 'nw/story_002', '(nw/story); part 002']
    """
    numbered = re.fullmatch(r"(.*); part ([0-9]+)", name)
    base, part = numbered.groups() if numbered else (name, "0")
    return [alias for digits in (part, part.zfill(3)) for alias in (f"{base}_{digits}", f"({base}); part {digits}")]


def _memberships(side: Clustering, layout: ClusterLayout) -> pl.DataFrame:
    """One side's rows as a `Pair` has them."""
    rows = side.rows if side.is_numbered else with_noise_alone(side.rows, layout)
    rows = _with_scores(rows) if "score" in rows.columns else rows
    rows = rows.unique(MEMBERSHIP, keep="first", maintain_order=True)
    return rows if "text" in rows.columns else rows.with_columns(text="item")


def _with_scores(rows: pl.DataFrame) -> pl.DataFrame:
    """Each membership's highest score. One with none ranks below all the others."""
    score = pl.col("score")
    rows = rows.with_columns(score.max().over(MEMBERSHIP))
    if not rows["score"].count():
        return rows.drop("score")
    if unscored := rows["score"].null_count():
        warn(f"The curves rank {counted(unscored, 'membership')} with an empty score last.", Kind.ASSUMED)
    return rows.with_columns(score.fill_null(score.min() - score.min().abs() - 1))


def _with_each_span_once(rows: pl.DataFrame) -> pl.DataFrame:
    """In the order of CoNLL's opening brackets, so that a span stays in the same cluster in every format."""
    if not are_spans(rows) or not rows.select(ITEM).is_duplicated().any():
        return rows
    members = pl.col("item").sort().str.join().over("document", "cluster")
    ordered = rows.sort(FIRST, -LAST, members)
    return without_repeats(ordered)


def _check_unsigned(labels: pl.Series, layout: ClusterLayout) -> None:
    """Among other negative labels, or as one of the two classes -1 and 1, it may well be a cluster."""
    numbers = labels.to_frame().select(as_numbers(pl.first())).to_series()
    others = numbers.filter(numbers != _USUAL_NOISE).unique().sort()
    signed = others if others.to_list() == ["1"] else others.filter(others.str.contains(_NEGATIVE))
    if len(signed):
        name = layout.setting("noise").strip("`")
        raise InputError(
            f"Beside the label {quoted(signed[0])}, the label -1 may mark noise or be a cluster. "
            f"List the labels that mark noise, as in {name}=[-1], or set {name}=[] if none does."
        )


def _check_items(key: pl.DataFrame, response: pl.DataFrame, partial_key: bool) -> None:
    """Spans may all be wrong, but other items should be the same on both sides."""
    if response.is_empty() or (are_spans(key) and are_spans(response)):
        return
    extra = response.join(key, on=ITEM, how="anti")
    if len(extra) == len(response):
        raise InputError(
            f"The key and the response have no item in common: the key has {quoted(key['item'][0])}, and the "
            f"response {quoted(response['item'][0])}. Name the items in the same way on both sides."
        )
    if are_spans(key):
        example = quoted(response.filter(FIRST.is_null())["item"][0])
        warn(f"The key's items are spans, so those of the response such as {example} are wrong.", Kind.COVERAGE)
    names = [key["cluster"], response["cluster"], *([pl.concat([key["item"], extra["item"]])] if len(extra) else [])]
    for example in filter(None, (look_alikes(each.unique()) for each in names)):
        warn(f"Names such as {example} are kept apart. If they mean the same, spell them alike.", Kind.ASSUMED)
    if len(extra) and not partial_key and key.join(response, on=ITEM, how="anti").is_empty():
        lacking = f"The key lacks {counted(len(extra), 'item')} of the response, scored as wrong."
        warn(f"{lacking} If it labels only some items, set {setting('partial_key', True)}.", Kind.COVERAGE)


def _check_field(clustering: Clustering, side: str, is_copy: bool, layout: ClusterLayout) -> None:
    """A file may hold the true clusters beside the predicted ones, and either may have the usual name."""
    if not clustering.rival_fields:
        return
    remedy = f"Name its field in {layout.setting(side + '_field')}: it also has {listed(clustering.rival_fields)}."
    if is_copy:
        other = "response" if side == "key" else "key"
        raise InputError(f"The {side}'s field {clustering.field!r} is a copy of the {other}. {remedy}")
    warn(f"The {side} was read from its field {clustering.field!r}. {remedy}", Kind.ASSUMED)


def _partition(rows: pl.DataFrame) -> set[tuple[str, frozenset[str]]]:
    clusters = rows.group_by("document", "cluster").agg("item")
    return {(document, frozenset(items)) for document, _, items in clusters.iter_rows()}
