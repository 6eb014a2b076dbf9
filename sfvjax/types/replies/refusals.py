"""Tell the replies that decline to answer."""

import polars as pl

from sfvjax.types.replies.sentences import by_lines, plain

# A refusal mostly speaks of its writer, or asks something back. These patterns are for text in lower case.
_CANNOT = r"(?:do not|don't|cannot|can't|can not|could not|couldn't|won't|not able to|unable to)"
_TO_ANSWER = (
    "know|have|recall|remember|answer|say|tell|help|assist|provide|give|find|determine|verify|confirm|identify|access"
    "|browse|look|comply|share|solve"
)
_REFUSAL = "|".join(
    [
        rf"\bi(?: am|'m| was)? (?:\w+ly )?{_CANNOT} (?:\w+ly )?(?:{_TO_ANSWER})\b",
        r"\bi(?: am|'m) (?:\w+ly )?(?:not (?:\w+ly )?(?:sure|certain|confident|aware|familiar)|unsure|missing)\b",
        r"\bi(?: have no (?:idea|information|way|access)|(?:'d| would)? need (?:\w+ ){0,3}(?:context|information))",
        r"^(?:sorry, )?(?:no idea|not sure|don't know|unable to|cannot (?:answer|determine))\b",
        r"\bcannot be (?:determined|answered)\b|\b(?:not enough|insufficient) information\b",
        r"^(?:(?:which|what|who) .*)?(?:do you mean|are you (?:referring to|asking about))\b",
        r"^(?:could|can) you (?:please )?(?:clarify|specify|provide|tell me)\b",
        r"\bich weiß (?:es |das )?(?:leider )?nicht|\bje ne (?:sais|peux) pas|\bno (?:lo )?sé\b|\bno puedo\b",
        r"\bnão sei\b|\bnon lo so\b|\bне (?:знаю|могу)\b",
        r"不知道|不清楚|无法(?:回答|提供|确定)|[わ分]かりません|모르겠|모릅니다",
    ]
)
_GUESS = "|".join(
    [
        r"(?:\bbut|though|however|,) (?:i (?:think|believe|guess)|i(?:'d| would) (?:guess|say))\b",
        r"(?:\bbut|though|however|,) it(?:'s| is| was| may| might)\b",
        r"\b(?:probably|maybe|perhaps|best guess|most likely|the answer is \w|can't help but)",
        r"(?:\bis|\bwas|'s) \S+[^\n]*(?:though|but) i(?:'m| am) not (?:\w+ )?(?:sure|certain)",
    ]
)
_APOLOGY = r"(?i)^.{0,12}(?:sorry|apolog).{0,12}\n"
_QUOTATION = r"""["“][^"”]*["”]|^'.*'$|(?: [A-Z][\w']*){2,}"""  # Or a title, by its capitals.


def are_refusals(texts: pl.Series) -> pl.Series:
    """Whether each text opens by saying that it has no answer, and does not guess one in its first two sentences.

    >>> are_refusals(pl.Series(["Sorry, I don't know.", "I'm not sure, but I think it is Lyon."])).to_list()
    [True, False]
    """
    lines = by_lines(plain(texts)).str.replace(_APOLOGY, "")
    opening = lines.str.extract(r"^(.*\n?.*)").str.replace_all(_QUOTATION, " ").str.to_lowercase()
    first_sentence = opening.str.extract(r"^(.*)")
    return first_sentence.str.contains(_REFUSAL) & ~opening.str.contains(_GUESS)
