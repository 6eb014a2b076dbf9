"""What every reader of clusterings returns."""

from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True, eq=False)
class Pair:
    """A key and a response, with their items matched.

    Both frames have a row for each item in each of its clusters, once:

        document  text. The unit that is scored on its own: a document, or a name in a WePS file.
        item      an integer or text. With `document`, it is equal on both sides exactly for the same item.
        cluster   text: the id as the file gives it, which the task takes as local to the document or not.
        text      what a listing calls the item, or null.
        score     optional, in a response: a float that is higher for a likelier membership.
    """

    key: pl.DataFrame
    response: pl.DataFrame
