"""Values that are probably spellings of one another, though not surely enough to merge them."""

import polars as pl

from sfvjax.grouping.forms import normal_words

# A value whose rarest word is in more values of its slot than this is too vague to pair. It also bounds the work.
_MOST_SHARING = 20
_NEGATIONS = ["no", "not", "non", "never", "without", "anti"]
_GENERATIONS = ["jr", "sr", "ii", "iii", "iv"]


def variant_pairs(values: pl.DataFrame) -> pl.DataFrame:
    """`id, other` for the pairs in a slot where the words of one value are a proper subset of the other's.

    `values` has `id`, `slot_id` and `value`. Each pair is listed in both directions, in order. The longer value
    must add a word of two letters or more, and no number, negation or suffix such as "Jr".
    """
    rows = values.select("id", "slot_id", pl.col("value").cast(pl.String))
    texts = rows["value"].unique()
    lexicon = pl.DataFrame({"value": texts, "words": normal_words(texts).str.split(" ").list.unique()})
    several = lexicon.filter(pl.col("words").list.len() > 1)["value"]
    slots = rows.filter(pl.col("value").is_in(several.implode()))["slot_id"]
    rows = rows.filter(pl.col("slot_id").is_in(slots.implode())).join(lexicon, on="value")

    word = pl.col("word")
    words = rows.select("id", "slot_id", size=pl.col("words").list.len(), word="words")
    words = words.explode("word", empty_as_null=False).with_columns(sharing=pl.len().over("slot_id", "word"))
    rarest = words.group_by("id").agg(pl.all().sort_by("sharing", "word").first())
    rarest = rarest.filter(pl.col("sharing").is_between(2, _MOST_SHARING))
    pairs = rarest.join(words.rename({"id": "other", "size": "larger"}), on=["slot_id", "word"])
    pairs = pairs.filter(pl.col("size") < pl.col("larger")).join(rows.select("id", "words"), on="id")
    pairs = pairs.join(rows.select(other="id", more="words"), on="other")

    added = pl.col("more").list.set_difference("words")
    pairs = pairs.with_columns(added=added).filter(pl.col("added").list.len() == pl.col("larger") - pl.col("size"))
    word = pl.element()
    lettered, telling = (
        word.str.contains(r"\p{L}{2}"),
        word.str.contains("[0-9]") | word.is_in(_NEGATIONS + _GENERATIONS),
    )
    pairs = pairs.filter(
        pl.col("words").list.eval(lettered & ~word.is_in(["the", "an", "of", "and", *_NEGATIONS])).list.any(),
        pl.col("added").list.eval(lettered).list.any(),
        ~pl.col("added").list.eval(telling).list.any(),
    )
    return pl.concat([pairs.select("id", "other"), pairs.select(id="other", other="id")]).sort("id", "other")
