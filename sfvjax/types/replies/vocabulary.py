"""The words that the rules for replies know. English is covered best, and other languages by their commonest ones."""

# Scripts that put no spaces between their words.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"

# Words that say nothing of which answer is given. Those of other languages are no English words.
FUNCTION_WORDS = """
    a an the this that these those some any of and or but in on at to for from by with as into about so if then also
    am is are was were be been being has have had do does did will would can could may might should
    i me my we our you your he him his she her it its they them their there here
    who whom whose which what when where how why because although though while however therefore thus hence
    answer answers option choice called named name based according
    think believe guess say sure certainly indeed actually probably just really very
    der das ein eine ist sind und es antwort lautet le la les un une est sont et de du réponse c l d
    el los las una y del respuesta il è risposta o é resposta het een это ответ в и
""".split()
UNSPACED_FUNCTION_WORDS = """
    答案 应该 是 的 了 在 和 为 為 答え です でした ます である だ は が の を に で と คำตอบ คือ เป็น
""".split()

# A negation denies its whole clause, wherever in it the language puts it.
NEGATIONS = """
    not never cannot neither nor nicht kein keine keinen nie pas non nunca não niet geen inte ikke değil
    не δεν לא ليس ليست لا نیست नहीं không tidak bukan 아니다 아닙니다 아니에요 않다 않습니다 없다 없습니다
""".split()
UNSPACED_NEGATIONS = "ありません ません なかった ない 没有 沒有 并非 不 没 沒 ไม่".split()
# These deny only what follows them, as in "Venus has no moon" and "Venus is larger than Mars".
EXCLUSIONS = ["no", "without", "than", "instead", "unlike"]
CONJUNCTIONS = ["and", "but", "because", "although", "though", "while", "which", "who", "that", "sondern", "mais"]

# With a capital, these function words are names.
NAMESAKES = ["May", "Will", "Who"]
# These make another name of the one that they precede, where a first name only makes it fuller.
QUALIFIER = r"New|Old|(?:North|South|East|West)(?:ern)?|Central|Upper|Lower"
DEGREE = r"partially|partly|somewhat|slightly|strongly|almost|barely|hardly"  # Likewise of any word.
ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth".split()
YES_OR_NO = ["yes", "no", "ja", "nein", "oui", "да", "нет"]

# What a word may end in and still be the same word: English plurals, Russian and Greek vowels, Korean particles.
ENDING = (
    r"^(?:(\p{Latin}{4,}?)(?:ies|es|e|y)|(\p{Latin}{3,})s)$"
    r"|^([\p{Cyrillic}\p{Greek}]{3,}?)(?:ом|ем|[аеиоуыьэюяйάαεηιουωςσ]+)$"
    r"|^(\p{Hangul}+?)(?:입니다|이에요|예요|이다|에서|[은는이가을를의에])$"
)
# How a reply may open before it says anything.
_GREETING = r"(?:sure|certainly|of course|okay|ok|well|(?:\w+ ){1,4}question)[!.,]"
_PLAN = r"(?:let me|let's|let us|i will|i'll|here is what|here's what) [^.:\n]*[.:]"
PLEASANTRY = rf"(?i)^(?:(?:{_GREETING}|{_PLAN})\s+)+(\S)"
# A stop after one of these ends no sentence, so this rule drops it.
ABBREVIATION = (r"\b(Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sr|vs|Gen|Lt|Col|Capt|Rev|Co|Inc|Ltd|approx)\.|\b(No)\.( ?\d)", "$1$2$3")

# The units of measurement that keep equal final answers apart, in the singular. Any other word after a number, such as
# "eggs" or "in all", only says what the question asked for.
_UNIT_NAMES = """
    mm millimeter millimetre, cm centimeter centimetre, m meter metre, km kilometer kilometre, inch inche, ft foot feet,
    yard, mile, g gram, kg kilogram, lb pound, oz ounce, ml milliliter millilitre, liter litre, gallon, cent,
    second sec, minute min, hour hr, day, week, month, year
"""
UNITS = {name: names.split()[0] for names in _UNIT_NAMES.split(",") for name in names.split()}
