"""The type of free text."""

from dataclasses import dataclass
from typing import ClassVar

import polars as pl
from numpy.typing import ArrayLike

from sfvjax._util.checks import check_choice
from sfvjax.errors import SettingError
from sfvjax.grouping.text import folded
from sfvjax.types.replies.refusals import are_refusals
from sfvjax.types.replies.similarity import Similarity, shared_terms


@dataclass(frozen=True)
class Text:
    """Free text. Replies that say the same thing are one candidate, which the most central of them spells.

    Attributes:
        kind: "answers" to a question, of which a refusal is none; or "versions" of one text, such as transcripts or
            translations. Default: judge that from the claims.
        similarity: A `Similarity`. Default: `shared_terms`.

    >>> import sfvjax
    >>> replies = {"a": "The answer is Paris.", "b": "It is Paris", "c": "It is not Paris", "d": "I don't know."}
    >>> claims = [{"source": source, "entity": "q", "value": reply} for source, reply in replies.items()]
    >>> sfvjax.aggregate(claims, types={"value": Text()}).values.select("supporters", "reason").rows()
    [(0, 'refusal'), (2, 'chosen'), (1, 'unlikely')]
    """

    kind: str | None = None
    similarity: Similarity | None = None
    reads_markup: ClassVar[bool] = True
    takes_aliases: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.kind is not None:
            check_choice("kind", self.kind, ("answers", "versions"))
        if self.similarity is not None and not callable(self.similarity):
            raise SettingError(f"A similarity is a function of pairs of replies, not {self.similarity!r}.")

    def __call__(self, texts: pl.Series) -> pl.DataFrame:
        return pl.DataFrame({"reading": folded(texts), "refusal": are_refusals(texts)})

    @property
    def are_versions(self) -> bool | None:
        return None if self.kind is None else self.kind == "versions"

    def compare(self, pairs: pl.DataFrame) -> ArrayLike:
        """As a `Similarity`."""
        return (self.similarity or shared_terms)(pairs)
