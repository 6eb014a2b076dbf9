"""`aggregate_records`: records in, records out."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from sfvjax.fusion.model_file import remembered_reading
from sfvjax.io.paths import Paths
from sfvjax.pipeline.aggregation import aggregate, check_no_table_settings, preset_of_shape
from sfvjax.pipeline.result import Result
from sfvjax.shapes.records.translation import Keys, read_records

TABLE_SETTINGS = ("columns", "wide", "sources", "header", "list_slots")


def aggregate_records(
    sources: Paths | Mapping[str, Any],
    *,
    id: str | None = "id",
    keys: Keys | None = None,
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
    check_no_table_settings(options, TABLE_SETTINGS, "records")
    read = partial(read_records, id=id, keys=keys, schema=schema, no_answer=no_answer, encoding=encoding)
    read = partial(read, remembered=remembered_reading(options))
    training = None if train_claims is None else read(train_claims)
    return aggregate(read(sources), preset=preset_of_shape(preset, options), train_claims=training, **options)
