"""Values that are probably spellings of one another, though not surely enough to merge them."""

import polars as pl

from sfvjax.grouping.forms import normal_words

# A value whose rarest word is in more values of its slot than this is too vague to pair. It also bounds the work.
_MOST_SHARING = 20
_STOP_WORDS = ["the", "an", "of", "and"]
_NEGATIONS = ["no", "not", "non", "never", "without", "anti"]
_GENERATIONS = ["jr", "sr", "ii", "iii", "iv"]


def variant_pairs(values: pl.DataFrame) -> pl.DataFrame:
    """`id, other` for the pairs in a slot where the words of one value are a proper subset of the other's.

    `values` has `id`, `slot_id` and `value`. Each pair is listed in both directions, in order. The longer value
    must add a word of two letters or more, and no number, negation or suffix such as "Jr".
    """
    word = pl.element()
    has_letters = word.str.contains(r"\p{L}{2}")
    is_content_word = has_letters & ~word.is_in(_STOP_WORDS + _NEGATIONS)
    changes_meaning = word.str.contains("[0-9]") | word.is_in(_NEGATIONS + _GENERATIONS)
    pairs = _subsets(_with_words(values)).filter(
        pl.col("words").list.eval(is_content_word).list.any(),
        pl.col("added").list.eval(has_letters).list.any(),
        ~pl.col("added").list.eval(changes_meaning).list.any(),
    )
    return pl.concat([pairs.select("id", "other"), pairs.select(id="other", other="id")]).sort("id", "other")


def _with_words(values: pl.DataFrame) -> pl.DataFrame:
    """The values with their distinct `words`, in the slots where some value has several."""
    rows = values.select("id", "slot_id", pl.col("value").cast(pl.String))
    texts = rows["value"].unique()
    lexicon = pl.DataFrame({"value": texts, "words": normal_words(texts).str.split(" ").list.unique()})
    phrases = lexicon.filter(pl.col("words").list.len() > 1)["value"]
    slots = rows.filter(pl.col("value").is_in(phrases.implode()))["slot_id"]
    return rows.filter(pl.col("slot_id").is_in(slots.implode())).join(lexicon, on="value")


def _subsets(rows: pl.DataFrame) -> pl.DataFrame:
    """`id` and `words` of a value, an `other` that has all those words, and the words that it has `added`.

    Any such other has the value's rarest word, so only the values with that word are compared.
    """
    index = rows.select("id", "slot_id", size=pl.col("words").list.len(), word="words")
    index = index.explode("word", empty_as_null=False).with_columns(sharing=pl.len().over("slot_id", "word"))
    rarest = index.group_by("id").agg(pl.all().sort_by("sharing", "word").first())
    return (
        rarest.filter(pl.col("sharing").is_between(2, _MOST_SHARING))
        .join(index.rename({"id": "other", "size": "other_size"}), on=["slot_id", "word"])
        .filter(pl.col("size") < pl.col("other_size"))
        .join(rows.select("id", "words"), on="id")
        .join(rows.select(other="id", other_words="words"), on="other")
        .with_columns(added=pl.col("other_words").list.set_difference("words"))
        .filter(pl.col("added").list.len() == pl.col("other_size") - pl.col("size"))
    )
