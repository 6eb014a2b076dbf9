"""Split replies into terms: the words, names and numbers that can tell one answer from another."""

import polars as pl

from sfvjax.grouping.dates import MONTH_ABBREVIATIONS
from sfvjax.grouping.numerals import ANY_NUMBER_WORD, ANY_SCALE, read_numbers
from sfvjax.grouping.text import change_matching, folded, rewritten
from sfvjax.types.replies import vocabulary
from sfvjax.types.replies.sentences import by_lines, conclusions, plain, stated_answers
from sfvjax.types.replies.vocabulary import UNSPACED

_NUMBER = rf"-?[0-9]+(?:[.,/][0-9]+)*(?:st|nd|rd|th)?|(?i:(?:{ANY_NUMBER_WORD})\b)"
_NUMERAL = rf"(?:{_NUMBER})(?i:(?: and)? (?:hundred|{ANY_SCALE})\b)*"
_TENS = r"(?i:\w+ty (?:one|two|three|four|five|six|seven|eight|nine)\b)"
_KATAKANA = r"[\p{Katakana}ー]+"
_MARK = r"[\n(),;:—，、；：（）]"
_LETTERS = rf"[[\p{{L}}\p{{M}}\p{{Nd}}]--{UNSPACED}--[0-9\p{{Katakana}}]]+"
_TOKEN = rf"{_MARK}|{_TENS}|{_NUMERAL}|{_KATAKANA}|{UNSPACED}+|{_LETTERS}(?:[0-9]+[A-Za-z]*)*[+#]*|[<>≤≥\p{{Sc}}]"
_UNSPACED_WORDS = "|".join([*vocabulary.UNSPACED_NEGATIONS, *vocabulary.UNSPACED_FUNCTION_WORDS])
_SPACING = (
    (r"(?i)\b(?:wo|ca)?n't\b|n't\b", " not"),
    (r"\bNot\b|\bNOT\b", "not"),
    (r"'(?:s|m|d|re|ve|ll)\b", ""),
    (r"(\w)-", "$1 "),  # So the rest are minus signs.
    (r"\bno( [^\p{Ll}])", "No$1"),  # It excludes nothing in "no 10", or in Portuguese.
    (r"(?m)^No( \p{Ll})", "no$1"),
    (rf"\b({vocabulary.QUALIFIER}) (\p{{Lu}})|^({vocabulary.QUALIFIER.lower()}) (\P{{Lu}}+)$", "$1$2$3$4"),
    (rf"(?i)\b({vocabulary.DEGREE}) (\p{{L}})", "$1$2"),
    (f"({_UNSPACED_WORDS})", " $1 "),
)
_SHOUTED = r"^\P{Ll}*\p{Lu}{2}\P{Ll}* \P{Ll}+ \P{Ll}+$"  # Its capitals mark no names.
_NEGATIONS = [*vocabulary.NEGATIONS, *vocabulary.UNSPACED_NEGATIONS]
_FUNCTION_WORDS = [*vocabulary.FUNCTION_WORDS, *vocabulary.UNSPACED_FUNCTION_WORDS]
_ORDINALS = {word: str(float(number)) for number, word in enumerate(vocabulary.ORDINALS, 1)}
_LIST_WORDS = ["and", "or"]


def terms_of(texts: pl.Series) -> pl.DataFrame:
    """A row for each term of each text, in order. A stated answer or a conclusion also comes before the first sentence.

    A term is a word without its case and its ending, a number in one form, or two characters of a script that has no
    spaces. Function words are none. The columns are:

        text, sentence  their positions
        term            its normal form
        is_number       whether it is one
        is_name         whether it is a number or has a capital
        is_first        whether it opens its sentence, where a capital says little
        is_yes_or_no    whether it opens its sentence as that, by itself
        is_aside        whether it is in round brackets
        is_negated      whether a negation is in its clause
        is_excluded     whether it follows a word such as "no" or "than" there
        frame           a hash of the words around it, or null in a list
        role            the same, with all names alike and all numbers alike

    >>> terms_of(pl.Series(["It is Lyon, not Paris."])).select("term", "is_negated").rows()
    [('lyon', False), ('pari', True)]
    """
    tokens = _tokens(texts)
    token = pl.col("token")
    tokens = tokens.with_columns(
        sentence=(token == "\n").cum_sum(),
        clause=(token.str.contains(f"^{_MARK}") | token.is_in(vocabulary.CONJUNCTIONS)).cum_sum(),
        is_first=token.shift(fill_value="\n") == "\n",
    )
    is_first, clause = pl.col("is_first"), pl.col("clause")
    opens = is_first & token.shift(-1).str.contains(r"^\p{Ll}")
    is_yes_or_no = is_first & token.str.to_lowercase().is_in(vocabulary.YES_OR_NO) & ~opens
    last_exclusion = pl.when(token.is_in(vocabulary.EXCLUSIONS), ~is_yes_or_no).then(clause).forward_fill()
    kind = pl.when("is_number").then(pl.lit("0")).when("is_name", "is_term").then(pl.lit("N")).otherwise("term")
    tokens = tokens.with_columns(
        is_yes_or_no=is_yes_or_no,
        is_aside=pl.when(token.is_in(["(", ")", "\n"])).then(token == "(").forward_fill().fill_null(False),
        is_negated=token.is_in(_NEGATIONS).any().over(clause),
        is_excluded=last_exclusion.eq_missing(clause),
        frame=_frame(pl.col("term")),
        role=_frame(kind),
    )
    terms = tokens.filter(pl.col("is_term") | pl.col("is_yes_or_no") | _is_namesake(opens))
    return terms.drop("token", "clause", "is_term")


def words_of(texts: pl.Series) -> pl.Series:
    """Each text as a list of its words in lower case, or of its characters where the script has no spaces."""
    spaced = folded(plain(texts)).str.replace_all(rf"{UNSPACED}|\p{{Katakana}}", " $0 ")
    return spaced.str.extract_all(r"[\w']+")


def _tokens(texts: pl.Series) -> pl.DataFrame:
    """A row for each word, number and mark of each `text`, with their `_lexicon`. A line end closes each sentence."""
    replies = by_lines(plain(texts).str.replace(vocabulary.PLEASANTRY, "$1"))
    replies = change_matching(replies, _SHOUTED, lambda some: some.str.to_lowercase())
    outcome = stated_answers(texts).fill_null(conclusions(replies))
    replies = rewritten((outcome + "\n").fill_null("") + replies + "\n", _SPACING)
    tokens = replies.str.extract_all(_TOKEN).to_frame("token").with_row_index("text")
    tokens = tokens.explode("token", empty_as_null=False)
    tokens = tokens.join(_lexicon(tokens["token"].unique()), on="token", maintain_order="left")
    tokens = tokens.explode("term", empty_as_null=False)
    return tokens.with_columns(token=pl.when("is_run").then("term").otherwise("token")).drop("is_run")


def _frame(term: pl.Expr) -> pl.Expr:
    """A hash of the two terms on each side, as far as the sentence goes. The items of a list have no set places."""
    sentence, token = pl.col("sentence"), pl.col("token")
    neighbours = [
        pl.when(sentence.shift(step) == sentence, token.shift(step) != "\n").then(term.shift(step)).alias(str(step))
        for step in (-2, -1, 1, 2)
    ]
    is_in_list = token.shift(1).is_in(_LIST_WORDS) | token.shift(-1).is_in(_LIST_WORDS)
    return pl.when(~is_in_list.fill_null(False)).then(pl.struct(neighbours).hash())


def _is_namesake(opens: pl.Expr) -> pl.Expr:
    """Whether a function word is a name, as in "vitamin A", "James I" and "in May". It may only open a sentence."""
    token = pl.col("token")
    is_capital = token.str.contains(r"^\p{Lu}$") | token.is_in(vocabulary.NAMESAKES)
    is_pronoun = (token == "I") & token.shift(-1).str.contains(r"^\p{Ll}") & ~token.shift().str.contains(r"^\p{Lu}")
    opens &= ~((token == "A") & token.shift(-1).is_in(["is", "was", "has", "and", "or"]))
    return is_capital & ~is_pronoun & ~(opens & token.is_in(["A", "I", *vocabulary.NAMESAKES]))


def _lexicon(tokens: pl.Series) -> pl.DataFrame:
    """Each distinct token with the list of its `term`s, and whether it `is_term` at all.

    It also says whether it `is_name`, `is_number`, or `is_run` of unspaced characters, which has a term for each two.
    """
    word = folded(tokens)
    is_number = tokens.str.contains(rf"^(?:{_TENS}|{_NUMERAL})$")
    number = read_numbers(word.set(~is_number, None).str.replace(r"([0-9])(?:st|nd|rd|th)$", "$1"))["reading"]
    is_function_word = word.is_in(folded(pl.Series(_FUNCTION_WORDS)).implode()) & ~tokens.str.contains(r"^\p{Lu}{2}")
    is_operator = tokens.is_in([*_NEGATIONS, *vocabulary.EXCLUSIONS])
    is_term = ~(is_function_word | is_operator | tokens.str.contains(f"^{_MARK}"))
    is_name = is_number | tokens.str.contains(rf"^(?:\p{{Lu}}|{_KATAKANA}|\p{{Nd}})")
    word = word.replace(MONTH_ABBREVIATIONS | _ORDINALS)
    stem = word.str.replace(vocabulary.ENDING, "$1$2$3$4").zip_with(is_term, word)

    lexicon = pl.DataFrame({"token": tokens, "term": number.fill_null(stem), "is_term": is_term, "is_name": is_name})
    is_run = tokens.str.contains(f"^{UNSPACED}{{3}}") & is_term
    lexicon = lexicon.with_columns(is_number=is_number, is_run=is_run)
    pairs = [[run[place : place + 2] for place in range(len(run) - 1)] for run in tokens.filter(is_run)]
    runs = lexicon.filter(is_run).with_columns(term=pl.Series(pairs, dtype=pl.List(pl.String)))
    return pl.concat([lexicon.filter(~is_run).with_columns(pl.concat_list("term")), runs])
