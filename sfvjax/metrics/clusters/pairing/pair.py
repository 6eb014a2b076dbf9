"""A matched key and response, and the checks that they belong together."""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from sfvjax._util.wording import counted, listed
from sfvjax.errors import InputError, SfvjaxWarning
from sfvjax.notes import Kind

_NAMED = 5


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
    """

    key: pl.DataFrame
    response: pl.DataFrame
    response_field: str | None = None
    response_documents: Sequence[str] = ()


def warn(message: str, kind: Kind) -> None:
    warnings.warn(SfvjaxWarning(message, kind=kind), stacklevel=3)


def no_mentions(key: object, remedy: str = "Give the true clusters.") -> InputError:
    return InputError(f"The key ({key}) has no item in any cluster, so nothing can be scored. {remedy}")


def check_documents(key: Collection[str], response: Collection[str], where: str = "") -> None:
    """Refuse sides that share no document, and warn of those that only one side has. `where` begins the error."""
    wanted, given = set(key), set(response)
    if wanted.isdisjoint(given):
        raise InputError(
            f"{where}The key and the response have no document in common: the key has "
            f"{listed(sorted(wanted), _NAMED)}, and the response {listed(sorted(given), _NAMED)}. "
            "Name the documents alike on both sides."
        )
    for names, sentence in (
        (wanted - given, "The response lacks {} of the key, scored as missed: {}."),
        (given - wanted, "Ignored {} of the response that the key lacks: {}."),
    ):
        if names:
            warn(sentence.format(counted(len(names), "document"), listed(sorted(names), _NAMED)), Kind.COVERAGE)
