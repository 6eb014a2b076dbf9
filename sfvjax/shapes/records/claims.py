"""The claims that records make."""

from collections.abc import Collection, Iterator

import polars as pl

from sfvjax._util.wording import counted, listed, quoted
from sfvjax.notes import Kind, add_note
from sfvjax.shapes.records.content import text_of
from sfvjax.shapes.records.places import Path, plain_values

_SCHEMA = {"source": pl.String, "entity": pl.String, "slot": pl.String, "value": pl.String, "empty": pl.Boolean}
_EXAMPLES = 3


def claim_rows(root: Path, no_answer: Collection[str]) -> pl.DataFrame:
    """A row for each plain value. A source that has the record but leaves a slot `empty` gives its values confidence 0.

    A value that the schema does not allow is set aside, and its source has said nothing.
    """
    rows = pl.DataFrame([row for path in root.walk() for row in _rows(path, no_answer)], _SCHEMA, orient="row")
    return rows.with_columns(confidence=(~pl.col("empty")).cast(pl.Float64))


def _rows(path: Path, no_answer: Collection[str]) -> Iterator[tuple[str, str, str, str, bool]]:
    refused: list[str] = []
    for place in path.places:
        claimed: dict[str, None] = {}
        silent = []
        for source, values in place.given.items():
            texts = [text for text in map(text_of, plain_values(values)) if text and text not in no_answer]
            if not texts:
                silent.append(source)
            for text in dict.fromkeys(_members(path, texts, refused)):
                claimed[text] = None
                yield source, place.entity, path.name, text, False
        yield from ((source, place.entity, path.name, text, True) for source in silent for text in claimed)
    if refused:
        add_note(
            f"Set aside {counted(len(refused), 'value')} of {quoted(path.name)} that the schema does not allow: "
            f"{listed(sorted(set(refused)), _EXAMPLES)}.",
            Kind.SET_ASIDE,
        )


def _members(path: Path, texts: list[str], refused: list[str]) -> list[str]:
    """The texts, as the path's closed set spells them. Those outside it are added to `refused`."""
    if (members := path.schema.members) is None:
        return texts
    refused += [text for text in texts if text.lower() not in members]
    return [text_of(members.get(text, members[text.lower()])) for text in texts if text.lower() in members]
