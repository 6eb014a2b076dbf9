"""`aggregate_spans`: spans or tags in, spans and tags out."""

from functools import partial
from typing import Any

from sfvjax.constraints import NoOverlap
from sfvjax.data.layout import ColumnNames
from sfvjax.errors import SettingError
from sfvjax.fusion.model_file import remembered_reading
from sfvjax.pipeline.aggregation import aggregate, check_no_table_settings, has_model, preset_of_shape
from sfvjax.pipeline.result import Result
from sfvjax.shapes.spans.translation import read_spans

TABLE_SETTINGS = ("wide", "sources", "header", "list_slots", "no_answer", "types")


def aggregate_spans(
    sources: Any,
    *,
    nested: bool = False,
    exhaustive: bool | None = None,
    columns: ColumnNames | None = None,
    encoding: str | None = None,
    preset: str | None = None,
    train_claims: Any = None,
    **options: Any,
) -> Result:
    """Fuse several sources' spans. `Result.spans` has their probabilities, and `Result.tags` the accepted ones as tags.

    Args:
        sources: Tables of `source, document, start, end, label`, whose ends are exclusive, and where a row with no span
            says that the source read the document. Or tables of `source, document, tags`. Or a dict from each source
            to its own table, to its lists of tags, or to a file with a line for each token.
        nested: A span may lie within another.
        exhaustive: Whether the sources try to mark every span of the labels that they give, so that their silence
            counts. Default: yes, unless they seldom confirm each other.
        columns: The tables' names for those columns, and for `confidence` and a token's `position`.
        encoding: As for `aggregate`.
        preset: As for `aggregate`, but the default is always "auto".
        train_claims: The sources' spans that `train_gold` belongs to. Default: `sources`.
        options: As for `aggregate`, with gold as spans or tags. `constraints` take the place of `NoOverlap`.

    >>> tags = {"a": [["B-PER", "I-PER", "O"]], "b": [["B-PER", "I-PER", "O"]], "c": [["O", "B-PER", "B-PER"]]}
    >>> aggregate_spans(tags).spans.filter("accepted").select("document", "start", "end", "label").rows()
    [('0', 0, 2, 'PER')]
    """
    check_no_table_settings(options, TABLE_SETTINGS, "spans")
    is_fitted = has_model(options)
    if options.get("constraints") is not None and nested:
        raise SettingError("`constraints` take the place of the one that `nested` sets. Add NoOverlap(nested=True).")
    if options.get("constraints") is None and (nested or not is_fitted):
        options["constraints"] = [NoOverlap(nested)]
    if not is_fitted:
        options.setdefault("grouping", "exact")

    read = partial(read_spans, nested=nested, exhaustive=exhaustive, columns=columns, encoding=encoding)
    read = partial(read, remembered=remembered_reading(options))
    training = None if train_claims is None else read(train_claims)
    return aggregate(read(sources), preset=preset_of_shape(preset, options), train_claims=training, **options)
