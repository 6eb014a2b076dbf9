"""What a reply does: whether it is prose, where its sentences end, which answer it states, and whether it refuses."""

import polars as pl

from sfvjax.grouping.markup import BOX, without_markup
from sfvjax.grouping.text import rewritten
from sfvjax.types.replies.vocabulary import ABBREVIATION, UNSPACED

_WORD = r"[\p{Ll}\p{Lo}][\p{L}\p{M}'’-]*"  # It has no capital, so it is no part of a name.
_ANY_WORDS = r",?(?: +\S+){0,2} +"
PROSE = "|".join(
    [
        rf"(?:^| ){_WORD}(?:{_ANY_WORDS}{_WORD}){{4}}",  # Five such words, at most two others apart.
        r"\S (?:is|are|was|were) \S|\b(?:It['’]s|I) \S|(?i:answer):",
        rf"\S {_WORD} {_WORD}.*[.!?]$|\S {_WORD} \S+ .*[.!?]$|\S \S+ {_WORD} .*[.!?]$",
        rf"{UNSPACED}{{2}}.*[。！？]|{UNSPACED}{{12}}|是.|です",
    ]
)

_TIDYING = (
    (r"(?s)^.*</think(?:ing)?>\s*(\S)", "$1"),  # A model's reasoning is not its reply.
    (r"[‘’]", "'"),
    (r"[^\S\n]+", " "),
)
_LINES = (
    (ABBREVIATION, "$1"),
    (r"\b(\p{Lu})\. ?(\p{Lu})\.(?:(\p{Lu})\.)?", "$1$2$3 "),  # Initials.
    (r"\s*\n\s*(?:[-*•]|[0-9]{1,2}[.)]) |:\s*\n", ": "),  # A list belongs to the sentence that it follows.
    (r"""([^\s.]{2}[.!?]["”)]?) +([^\p{Ll}])|([。！？؟।])""", "$1$3\n$2"),
    (r"\s*\n\s*", "\n"),
)

# The ways to state an answer, from the surest. Each is followed by the answer, up to the end of its line.
_LAST = r"(?s:.*)"
_SAYS = r"(?i:(?:answer|(?:correct|right|best) (?:option|choice)) (?:is|was|would be|should be|must be|will be)\b|antwort (?:ist|lautet)|réponse est|respuesta es)"
_HEADING = (
    r"""(?im:(?:^|[.,{]|\b(?:so|final|correct|my)) ?[#"' ]*(?:the )?(?:answer|antwort|réponse|respuesta|ответ))"""
)
_STATEMENTS = (
    r"(?:^|\s)#### *([^\n]+)$",
    rf"""{_LAST}(?:{_SAYS}|答案[是为為:：]|答えは|{_HEADING}(?:["']? ?[:=]|\n)|<answer>)[:：\s]*([^\n]+)""",
)
_AFTER_THE_ANSWER = (
    (r"""(?:[.!] +[^\p{Ll}]|[。！]|</answer>|,? (?:because|since|as|which|but) |"?, ?"\w+": ?).*""", ""),
    (r"^([^{]*)\}$", "$1"),  # The end of a JSON object.
    (r"""^["'“ ]+|(?:です)?["”.!,; ]*$""", ""),
)

# A refusal speaks of its writer, or asks something back.
_CANNOT = r"(?:do not|don't|cannot|can't|can not|could not|couldn't|won't|am not able to|'m not able to|unable to)"
_TO_ANSWER = (
    "know|have|recall|remember|answer|say|tell|help|assist|provide|give|find|determine|verify|confirm|identify|access"
    "|browse|look|comply|share|solve"
)
_REFUSAL = "|".join(
    [
        rf"\bi(?: am|'m| was)? ?(?:\w+ly )?{_CANNOT} (?:\w+ly )?(?:{_TO_ANSWER})\b",
        r"\bi(?: am|'m) (?:\w+ly )?(?:not (?:\w+ly )?(?:sure|certain|confident|aware|familiar)|unsure|missing)\b",
        r"\bi(?: have no (?:idea|information|way|access)|(?:'d| would)? need (?:\w+ ){0,3}(?:context|information))",
        r"^(?:sorry, )?(?:no idea|not sure|don't know|unable to|cannot (?:answer|determine))\b",
        r"\bcannot be (?:determined|answered)\b|\b(?:not enough|insufficient) information\b",
        r"^(?:do you mean|(?:could|can) you (?:please )?(?:clarify|specify|provide|tell me))\b",
        r"\bich weiß (?:es |das )?(?:leider )?nicht|\bje ne (?:sais|peux) pas|\bno (?:lo )?sé\b|\bno puedo\b",
        r"\bnão sei\b|\bnon lo so\b|\bне (?:знаю|могу)\b|不知道|不清楚|无法(?:回答|提供|确定)|[わ分]かりません|모르겠|모릅니다",
    ]
)
_APOLOGY = r"(?i)^.{0,12}(?:sorry|apolog).{0,12}\n"
_QUOTATION = r"""["“][^"”]*["”]|^'.*'$|(?: [A-Z][\w']*){2,}"""  # Or a title, by its capitals.
_GUESS = "|".join(
    [
        r"\b(?:but|though|however),? (?:i (?:think|believe|guess)|i(?:'d| would) (?:guess|say)|it(?:'s| is| was| may| might))",
        r"\b(?:probably|maybe|perhaps|best guess|most likely|the answer is \w|can't help but)",
        r"(?:\bis|\bwas|'s) \S+[^\n]*(?:though|but) i(?:'m| am) not (?:\w+ )?(?:sure|certain)",
    ]
)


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
    replies = rewritten(without_markup(texts), ((ABBREVIATION, "$1"),))
    for statement in _STATEMENTS:
        stated = stated.fill_null(rewritten(replies.str.extract(statement), _AFTER_THE_ANSWER))
    return without_markup(stated.str.strip_chars()).replace("", None)


def are_refusals(texts: pl.Series) -> pl.Series:
    """Whether each text opens by saying that it has no answer, and goes on to guess none. English is covered best.

    >>> are_refusals(pl.Series(["Sorry, I don't know.", "I'm not sure, but I think it is Lyon."])).to_list()
    [True, False]
    """
    lines = by_lines(plain(texts)).str.replace(_APOLOGY, "")
    opening = lines.str.extract(r"^([^\n]*\n?[^\n]*)").str.replace_all(_QUOTATION, " ")
    first_sentence = opening.str.extract(r"^([^\n]*)")
    return first_sentence.str.to_lowercase().str.contains(_REFUSAL) & ~opening.str.to_lowercase().str.contains(_GUESS)
