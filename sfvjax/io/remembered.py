"""Read claims as a model remembers, and work out what it must remember of them."""

from dataclasses import replace

import polars as pl

from sfvjax._util.wording import listed, quoted, setting
from sfvjax.data.claims import Claims
from sfvjax.data.layout import TableLayout
from sfvjax.data.reading import Percentiles, Reading
from sfvjax.data.spelling import is_among
from sfvjax.errors import InputError, SettingError
from sfvjax.io.tables.cells import as_text, cleaned, from_python
from sfvjax.notes import Kind, Note


def with_no_answer(layout: TableLayout, remembered: Reading) -> tuple[TableLayout, Reading]:
    """The layout and the reading, each with the values of both that mean no answer."""
    if layout.no_answer:
        texts = cleaned(as_text(from_python("value", layout.no_answer), setting("data.no_answer")))
        remembered = remembered.updated(Reading(no_answer=frozenset(texts.drop_nulls())))
    if remembered.no_answer:
        layout = replace(layout, no_answer=tuple(sorted(remembered.no_answer)))
    return layout, remembered


def read_again(claims: Claims, remembered: Reading) -> Claims:
    """Claims that were read before the model was known, as it would have read them."""
    own = claims.origin.reading
    reading = remembered.updated(own)
    if reading == own or claims.layout:
        return _with_reading(claims, reading)
    if claims.origin.translation:
        raise SettingError(
            "These claims were read with other settings than the model's. Give the sources themselves, together with "
            "the model, to `aggregate_records` or `aggregate_spans`."
        )
    tokens = pl.Series(sorted(reading.no_answer), dtype=pl.String)
    rows = claims.rows.filter(~is_among(claims.rows["value"].cast(pl.String), tokens))
    unranked = {source: known for source, known in reading.percentiles.items() if source not in own.percentiles}
    ranked = with_percentiles(replace(claims, rows=rows), Reading(percentiles=unranked), fit=False)
    return _with_reading(ranked, reading)


def with_percentiles(claims: Claims, reading: Reading, fit: bool) -> Claims:
    """The claims, with percentiles in place of the scores of each source for which the reading has some.

    With `fit`, any other source that has a score outside [0, 1] gets the percentiles of its scores here.
    """
    if not fit and not reading.percentiles:
        return _with_reading(claims, reading)
    scores, fitted = claims.rows["confidence"].to_numpy().copy(), {}
    by_source = claims.rows.select("source").with_row_index().group_by("source").agg("index").sort("source")
    for source, index in zip(by_source["source"], by_source["index"], strict=True):
        rows = index.to_numpy()
        own = scores[rows]
        if source in reading.percentiles:
            scores[rows] = reading.percentiles[source](own)
        elif own.min() < 0 or own.max() > 1:
            if not fit:
                raise InputError(
                    f"{quoted(source)} has a score outside [0, 1], and the model has no percentiles for it. "
                    f"Rescale its scores, or fit on its claims with {setting('data.scores', 'rank')}."
                )
            fitted[source] = Percentiles.of(own)
            scores[rows] = fitted[source](own)
    note = Note(f"The scores of {listed(list(fitted))} are replaced by their percentiles.", Kind.ASSUMED)
    notes = (*claims.notes, note) if fitted else claims.notes
    claims = replace(claims, rows=claims.rows.with_columns(confidence=scores), notes=notes)
    return _with_reading(claims, reading.updated(Reading(percentiles=fitted)))


def _with_reading(claims: Claims, reading: Reading) -> Claims:
    return replace(claims, origin=replace(claims.origin, reading=reading))
