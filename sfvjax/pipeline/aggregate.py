"""`aggregate` and its siblings. Each picks a shape, and calls `run`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from sfvjax import shapes
from sfvjax.constraints import Constraint
from sfvjax.data.claims import Claims, Gold
from sfvjax.data.layout import ColumnNames
from sfvjax.decide import Decision
from sfvjax.evidence import Evidence, EvidenceModel
from sfvjax.factors import Factor
from sfvjax.grouping import Grouping
from sfvjax.io.paths import PathLike, Paths
from sfvjax.io.tables.reader import TableLike
from sfvjax.losses import Loss
from sfvjax.method import Method
from sfvjax.pipeline.result import Result, fuse
from sfvjax.shapes.protocol import Shape
from sfvjax.types import ValueType
from sfvjax.weights import Fixed, Weighting

if TYPE_CHECKING:
    from sfvjax.shapes.clusters.shape import FusedClusters


def aggregate(
    claims: TableLike | Claims,
    *,
    shape: Shape | str | None = None,
    preset: str | None = None,
    grouping: Grouping | str | None = None,
    evidence: Evidence | EvidenceModel | str | None = None,
    factors: Sequence[Factor | str] | None = None,
    loss: Loss | str | None = None,
    weights: Weighting | Fixed | Mapping[str, float] | str | None = None,
    constraints: Sequence[Constraint | str | Sequence[Constraint]] | None = None,
    decision: Decision | str | None = None,
    list_slots: Sequence[str] = (),
    types: Mapping[str, ValueType | str] | None = None,
    scores: str = "probability",
    columns: ColumnNames | None = None,
    wide: bool = False,
    sources: Sequence[str] | None = None,
    header: bool | None = None,
    no_answer: Sequence[Any] = (),
    encoding: str | None = None,
    where: Mapping[str, Any] | None = None,
    context: TableLike | None = None,
    gold_columns: ColumnNames | None = None,
    train_gold: TableLike | Gold | None = None,
    train_claims: TableLike | Claims | None = None,
    corrections: TableLike | None = None,
    model: PathLike | Method | None = None,
    prior: PathLike | Method | None = None,
) -> Result:
    """Fuse the claims into coherent probabilities, and decide which values to accept.

    Each part may be an object, or the name that it has on the command line.

    Args:
        claims: A file, a folder, a glob or a list of them, with claim tables or KBP runs; or a pandas,
            Polars or Arrow table, a list of dicts, or with `wide` a matrix.
        shape: For data of another form: see `sfvjax.shapes`. It holds its own settings, in place of those below from
            `list_slots` to `where`, but for `types`.
        preset: "auto", "paper" or "learned": the method that supplies each part that is not given. Default: "auto", or
            "paper" if `loss` or `weights` is given.
        grouping: See `sfvjax.grouping`.
        evidence: See `sfvjax.evidence`.
        factors: Those of pooled evidence, which labels train: see `sfvjax.factors`.
        loss: See `sfvjax.losses`.
        weights: See `sfvjax.weights`; or a weight for each source's name.
        constraints: See `sfvjax.constraints`. An empty list gives plain averaging.
        decision: See `sfvjax.decide`.
        list_slots: The names of the list-valued slots in a table. A model remembers its own.
        types: A value type for each typed slot: see `sfvjax.types`. Free text needs none. A model remembers its own.
        scores: "rank" replaces the scores of a source that strays outside [0, 1] by their percentiles. A model
            remembers its own.
        columns: The table's names for our columns, as in `{"source": "model"}`. A name may be a dotted path into
            nested fields, and `value` may be a list with a column for each slot.
        wide: The table has a column of values for each source.
        sources: The columns of a wide table that are sources. Default: all but `entity` and `slot`.
        header: Whether a wide file with no `entity` column begins with names. Default: judge by its first row.
        no_answer: Values that are no claim, such as -1. A model remembers its own.
        encoding: That of the files that are not Unicode. By default it is detected.
        where: Keep the rows that have this value, or any of a list of values, in each column or dotted path, as in
            `{"status": "done"}`. None stands for an empty cell. A path with `*` drops only items of its list.
        context: A table of `entity` and any facts about it, which sheets, explanations and the report show. A reply in
            free text gets no credit for repeating its `question`.
        gold_columns: The names in any gold and in `corrections`, where they differ from those in the claims.
        train_gold: Labels to fit on: a gold table, a KBP key or a filled-in `Result.audit`.
        train_claims: The claims that `train_gold` belongs to. Default: `claims`.
        corrections: Answers to keep whatever the sources say: a table like gold, or a filled-in `Result.review`.
        model: A saved `model.json`, or an earlier result's `model`. It takes the preset's place.
        prior: Likewise, but its evidence is fitted again, starting from what it knows of the sources.

    >>> import polars as pl
    >>> claims = pl.DataFrame({"source": ["a", "b", "c"], "entity": "Ada", "value": ["London", "LONDON", "Paris"]})
    >>> aggregate(claims).values.select("value", "supporters", "accepted").rows()
    [('LONDON', 2, True), ('Paris', 1, False)]
    """
    return fuse(**locals())


def aggregate_records(
    sources: Paths | Mapping[str, Any],
    *,
    id: str | None = "id",
    record: str | None = None,
    where: Mapping[str, Any] | None = None,
    keys: Mapping[str, str | Sequence[str]] | None = None,
    schema: Any = None,
    no_answer: Sequence[Any] = (),
    encoding: str | None = None,
    preset: str | None = None,
    train_claims: Paths | Mapping[str, Any] | None = None,
    **options: Any,
) -> Result:
    """Fuse several sources' nested records. `Result.records` gives them back in their own shape.

    Args:
        sources: A folder, a glob or a list with a JSON or JSON Lines file for each source. Or a dict from each source
            to its file, or to a list of dicts, of objects with `model_dump()`, or of replies as JSON text.
        id: The field that identifies a record. With None, records are matched by position.
        record: The dotted path of the record within a reply, as in a batch's envelope.
        where: As for `aggregate`, on each reply.
        keys: For the path of a list, the field or the fields that identify its items. Default: align by similarity.
        schema: A record's JSON Schema, as a dict, a file or a class with `model_json_schema()`.
        no_answer: Values that mean an empty field, such as "N/A".
        encoding: As for `aggregate`.
        preset: As for `aggregate`, but the default is always "auto".
        train_claims: The sources' records that `train_gold` belongs to. Default: `sources`.
        options: As for `aggregate`: the parts, `types` by path, `model`, and `train_gold` as records.

    >>> replies = {
    ...     "a": [{"id": 1, "total": 12.5, "tags": ["paid"]}],
    ...     "b": [{"id": 1, "total": 12.5, "tags": ["paid", "late"]}],
    ...     "c": [{"id": 1, "total": 125, "tags": ["paid"]}],
    ... }
    >>> aggregate_records(replies).records()
    [{'id': 1, 'total': 12.5, 'tags': ['paid']}]
    """
    shape = shapes.Records(id, keys, schema, no_answer, encoding, record=record, where=where)
    return fuse(sources, shape=shape, preset=preset, train_claims=train_claims, **options)


def aggregate_spans(
    sources: Any,
    *,
    nested: bool | None = None,
    exhaustive: bool | None = None,
    columns: ColumnNames | None = None,
    where: Mapping[str, Any] | None = None,
    inclusive: bool = False,
    encoding: str | None = None,
    preset: str | None = None,
    train_claims: Any = None,
    **options: Any,
) -> Result:
    """Fuse several sources' spans. `Result.spans` has their probabilities, and `Result.tags` the accepted ones as tags.

    Args:
        sources: Tables of `source, document, start, end, label`, whose ends are exclusive, and where a row with no span
            says that the source read the document. Or tables of `source, document, tags`. Or a dict from each source
            to its own table, to a list with the tags or the spans of each text, or to a file with a line for each
            token. Or a brat folder for each source.
        nested: A span may lie within another. Default: only where the sources themselves nest them.
        exhaustive: Whether the sources try to mark every span of the labels that they give, so that their silence
            counts. Default: estimate that for each source and label.
        columns: The tables' names for those columns, and for `confidence`, a token's `position` and the `text`. In a
            file with no header, a name is a position, from 0.
        where: As for `aggregate`.
        inclusive: An `end`, in the sources and in the gold, is the last token or character of its span. The result's
            ends stay exclusive.
        encoding: As for `aggregate`.
        preset: As for `aggregate`, but the default is always "auto".
        train_claims: The sources' spans that `train_gold` belongs to. Default: `sources`.
        options: As for `aggregate`, with gold as spans or tags. `constraints` take the place of `NoOverlap`.

    >>> tags = {"a": [["B-PER", "I-PER", "O"]], "b": [["B-PER", "I-PER", "O"]], "c": [["O", "B-PER", "B-PER"]]}
    >>> aggregate_spans(tags).spans.filter("accepted").select("document", "start", "end", "label").rows()
    [('0', 0, 2, 'PER')]
    """
    shape = shapes.Spans(nested, exhaustive, columns, encoding, where, inclusive)
    return fuse(sources, shape=shape, preset=preset, train_claims=train_claims, **options)


def aggregate_clusters(
    sources: Any,
    *,
    preset: str = "auto",
    weights: Fixed | Mapping[str, float] | None = None,
    level: str = "within",
    singletons: bool | None = None,
    columns: ColumnNames | None = None,
    response_field: str | None = None,
    noise: Any = None,
    encoding: str | None = None,
    where: Mapping[str, Any] | None = None,
    context: TableLike | None = None,
) -> "FusedClusters":
    """Fuse several clusterings, whose items need not be the same.

    An item is kept if half of the weight supports it, and items are linked where half of the weight links them. A
    source that misses an item has no say on its links, and one that does not cover the document has no say at all.

    Args:
        sources: A dict from each source to a response of `score_clusters`, a list of responses, or an array with
            a row of labels for each source. Or a folder or a glob with a file or a folder for each source, or one
            table with a `source` column.
        preset: "auto" weighs the sources by their agreement and discounts near-copies, and "paper" weighs them alike.
        weights: Each source's, in place of the preset's.
        level: "within" a document, or "cross", where each source's cluster ids hold across the corpus.
        singletons: Keep the clusters of one item. Default: yes, unless the items are spans and no source has any.
        columns, response_field, noise, encoding: As for `score_clusters`.
        where: As for `aggregate`, on the rows of tables and the records of JSON files.
        context: As for `aggregate`, where an `entity` is an item or a document. Its facts join the result's `items`.

    >>> aggregate_clusters({"a": [1, 1, 2, 2], "b": [5, 5, 5, 6], "c": ["x", "x", "y", "y"]}).labels
    array([0, 0, 1, 1])
    """
    shape = shapes.Clusters(level, singletons, columns, response_field, noise, encoding, where, context)
    return fuse(sources, shape=shape, preset=preset, weights=weights)
