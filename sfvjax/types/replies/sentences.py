"""The outline of a reply: whether it is prose, where its sentences end, and which answer it states."""

import polars as pl

from sfvjax.grouping.markup import BOX, without_markup
from sfvjax.grouping.text import rewritten
from sfvjax.types.replies.vocabulary import ABBREVIATION, UNSPACED, YES_OR_NO

_WORD = r"[\p{Ll}\p{Lo}][\p{L}\p{M}'’-]*"  # It has no capital, so it is no part of a name.
_ANY_WORDS = r",?(?: +\S+){0,2} +"
_SMALL_WORD = "[的了在我你他她们們不很はがを]"
_WITHIN_A_NAME = r"(?: (?:of|and|the|for|de|la|du|van|von|der|und|et|y))+( \p{Lu})"
_PROSE = "|".join(
    [
        rf"(?:^| ){_WORD}(?:{_ANY_WORDS}{_WORD}){{4}}",  # Five such words, at most two others apart.
        r"\S (?:is|are|was|were) \S|\b(?:It['’]s|I) \S|(?i:answer):",
        rf"\S {_WORD} {_WORD}.*[.!?]$|\S {_WORD} \S+ .*[.!?]$|\S \S+ {_WORD} .*[.!?]$",
        rf"{UNSPACED}{{2}}.*[。！？]|是.|です",
        # A long name or address in Han characters has none of the small words that a sentence needs.
        rf"[{UNSPACED}--\p{{Han}}]{{12}}|{UNSPACED}{{6}}{_SMALL_WORD}|{_SMALL_WORD}{UNSPACED}{{6}}",
    ]
)

_TIDYING = (
    (r"(?s)^.*</think(?:ing)?>\s*(\S)", "$1"),  # A model's reasoning is not its reply.
    (r"[‘’]", "'"),
    (r"[^\S\n]+", " "),
    (r"(\\\[)\s+|\s+(\\\])|(\$\$)\s*([^$]*?)\s*(\$\$)", "$1$2$3$4$5"),  # A displayed formula is one line.
)
_LINES = (
    ABBREVIATION,
    (r"\b(\p{Lu})\. ?(\p{Lu})\.(?:(\p{Lu})\.)?", "$1$2$3 "),  # Initials.
    (r"\s*\n\s*(?:[-*•]|[0-9]{1,2}[.)]) |:\s*\n", ": "),  # A list belongs to the sentence that it follows.
    (r"""([^\s.]{2}[.!?]["”)]?) +([^\p{Ll}])|([。！？؟।])""", "$1$3\n$2"),
    (r"\s*\n\s*", "\n"),
)

UP_TO_THE_LAST = r"(?s:.*)"  # It is greedy, so the pattern after it finds its last match.

# The ways to state an answer, from the surest. Each is followed by the answer, up to the end of its line.
_ANSWER = r"(?:answer|(?:correct|right|best) (?:option|choice))"
_SAYS = rf"(?i:{_ANSWER} (?:is|was|(?:would|should|must|will) be)\b|antwort (?:ist|lautet)|réponse est|respuesta es)"
_OPENING = r"""(?:^|[.,{]|\b(?:so|final|correct|my)) ?[#"' ]*(?:the )?"""
_HEADING = rf"(?im:{_OPENING}(?:answer|verdict|judge?ment|antwort|réponse|respuesta|ответ))"
_STATEMENTS = (
    r"(?:^|\s)#### *([^\n]+)$",
    rf"""{UP_TO_THE_LAST}(?:{_SAYS}|答案[是为為:：]|答えは|{_HEADING}(?:["']? ?[:=]|\n)|<answer>)[:：\s]*([^\n]+)""",
)
# A judge's "No, the answer is wrong" speaks of another's answer. Its own is the opening word.
_YES_OR_NO = rf"(?i)^\W*(?:{'|'.join(YES_OR_NO)})[,.!:;]"
_APPRAISAL = r"(?i)^(?:not |\w+ly )?(?:(?:in)?(?:correct|valid|accurate)|(?:un)?acceptable|right|wrong)\b"
_AFTER_THE_ANSWER = (
    (r"(?:(\P{Lu}|\p{Lu}{2})[.!] +\P{Ll}|^(\p{Lu})\. \p{Lu}\p{Ll}).*", "$1$2"),  # An initial ends no sentence.
    (r"""(?:[。！]|</answer>|,? (?:because|since|as|which|but|so) |"?, ?"\w+": ?).*""", ""),
    (r".*:$", ""),  # As in "as follows:".
    (r"^\[\[(\w+)\]\]", "$1"),  # As many prompts for judges ask.
    (r"^([^{]*)\}$", "$1"),  # The end of a JSON object.
    (r"""^["'“ ]+|(?:です)?["”.!,; ]*$""", ""),
)


def are_prose(texts: pl.Series) -> pl.Series:
    """Whether each is a sentence or a long phrase, and so no label or name.

    >>> are_prose(pl.Series(["It is Lyon", "Bank of Lyon and the Rhône, Ltd."])).to_list()
    [True, False]
    """
    may_be = texts.str.contains(_PROSE)
    return may_be & texts.set(~may_be.fill_null(False), "").str.replace_all(_WITHIN_A_NAME, "$1").str.contains(_PROSE)


def plain(texts: pl.Series) -> pl.Series:
    """The replies as they would be shown, with plain spaces and apostrophes."""
    return without_markup(rewritten(texts, _TIDYING))


def by_lines(replies: pl.Series) -> pl.Series:
    """`plain` replies with a line for each sentence."""
    return rewritten(replies, _LINES)


def stated_answers(texts: pl.Series) -> pl.Series:
    r"""What each text gives in its last box, after `####`, or after its last "the answer is"; or else null.

    >>> stated_answers(pl.Series([r"So $x = \boxed{4}$.", "**Answer:** Lyon. It is larger.", "Lyon"])).to_list()
    ['4', 'Lyon', None]
    """
    texts = rewritten(texts, _TIDYING)
    stated = texts.str.extract_all(BOX).list.last().str.extract(BOX)
    replies = rewritten(without_markup(texts), (ABBREVIATION,))
    for statement in _STATEMENTS:
        stated = stated.fill_null(rewritten(replies.str.extract(statement), _AFTER_THE_ANSWER))
    stated = without_markup(stated.str.strip_chars()).replace("", None)
    return stated.set((replies.str.contains(_YES_OR_NO) & stated.str.contains(_APPRAISAL)).fill_null(False), None)


def have_outcomes(texts: pl.Series) -> pl.Series:
    """Whether each text states an answer or draws a conclusion."""
    return stated_answers(texts).is_not_null() | conclusions(by_lines(plain(texts))).is_not_null()


def conclusions(lines: pl.Series) -> pl.Series:
    """The last sentence of each reply `by_lines`, if it draws a conclusion from earlier ones; or else null."""
    return lines.str.extract(r"\n(?:(?:So|Therefore|Thus|Hence|In conclusion|In summary),? |所以|因此)([^\n]+)\n?$")
