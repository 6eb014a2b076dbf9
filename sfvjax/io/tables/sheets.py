"""The sheets that people fill in: `review.csv` with corrections, and `audit.csv` with labels.

A sheet comes back through a spreadsheet, which rewrites cells, and through a person, who may skip rows. Each row has an
`Identity`, from which we recover what it showed and tell whether the filled rows are still a random sample.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, get_type_hints
from urllib.parse import quote, unquote

import polars as pl

from sfvjax._util.wording import quoted
from sfvjax.data.claims import Claims, EntityFinder, Origin
from sfvjax.data.spelling import normal_name
from sfvjax.io.tables.delimited import unguard_formulas
from sfvjax.io.tables.table import Table

CORRECTION, VERIFIED, IDENTITY = "correction", "verified", "identity"
LIST_VALUE = "list_value"  # In a row that is about one value of a list, and not about the whole slot.
SHOWN = (LIST_VALUE, "answer", "doubt", "choices", IDENTITY)
REPLY = "reply"  # The whole of a worked reply, whose final answer is the row's.
NO_ANSWER, CONFIRMED = "(none)", "(ok)"
YES, NO = "(yes)", "(no)"  # To the question whether the `LIST_VALUE` belongs in its list.
_ONE_VALUE = r"(?:\\\||[^|])+"  # Up to the next bar that has no backslash before it.
_FIRST_CHOICE = r"(?s)^(.*?) \([01]\.[0-9]+: "  # As in "London (0.72: parser, llm)".

_IDENTITY_PREFIX = "row"
_IDENTITY_CELL = re.compile(
    _IDENTITY_PREFIX + r"/([^/]+)/([^/]+)/([^/]*)/(\w+)/([0-9]{1,9})/([0-9]{1,9})(?:/([^/]*)(?:/([^/]+))?)?"
)
# As a spreadsheet saves them in the commonest languages.
_TRUTH_VALUES = {
    "true": ("1", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "истина"),
    "false": ("0", "falsch", "faux", "falso", "onwaar", "ложь"),
}
_MISSING_VALUES = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none")  # pandas saves these as empty cells.
# The letters that a number, a date or a time can have: a month, a half of the day, an exponent, ISO's T and Z.
_NUMERIC_LETTERS = re.compile(r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*|[ap]m|(?<=[0-9])[etz]")
_DIGITS = re.compile("[0-9]+")
# A spreadsheet may save a number as it shows it, with ten digits, or with three beside an exponent.
_ROUNDING, _ROUNDING_WITH_EXPONENT = 1e-9, 1e-2


class Identity(NamedTuple):
    """What a row showed when it was written, in a form that a spreadsheet leaves alone.

    A spreadsheet rewrites any cell that looks like a number, a date or a truth value. An identity is one cell of plain
    ASCII that looks like none, as in `row/3.10/licence/MIT/review/4/4`.

    Attributes:
        answer: Its cell, which is empty for no answer.
        draw: The same in all the sheets of one random sample.
        number: Its place in the sheet, from 1.
        last: The place of the last row that was drawn together with it.
        description: What an `EntityFinder` has said of the entity, if anything.
        list_value: The one value of a list that it is about, or empty if it is about the whole slot.
    """

    entity: str
    slot: str
    answer: str
    draw: str
    number: int
    last: int
    description: str = ""
    list_value: str = ""

    def as_cell(self) -> str:
        return "/".join([_IDENTITY_PREFIX, *(quote(str(part), safe=" ") for part in self)]).rstrip("/")

    @classmethod
    def from_cell(cls, cell: str) -> "Identity | None":
        """None if it is not one."""
        if not (found := _IDENTITY_CELL.fullmatch(cell)):
            return None
        entity, slot, answer, draw, number, last, description, list_value = map(unquote, found.groups(""))
        return cls(entity, slot, answer, draw, int(number), int(last), description, list_value)


def as_one_cell(values: pl.Expr) -> pl.Expr:
    """A list of values as one cell, which `filled_rows` reads back."""
    return values.list.eval(_escaped(pl.element())).list.join(" | ")


def _escaped(value: pl.Expr) -> pl.Expr:
    return value.str.replace_all("|", r"\|", literal=True)


def with_own_answers(table: Table) -> Table:
    """Claims may call their values `answer`. A sheet's column of that name still holds what the run answered."""
    cells = [table.rows[column].str.to_lowercase() for column in (CORRECTION, VERIFIED) if table.has(column)]
    has_our_words = any(each.is_in([CONFIRMED, NO_ANSWER]).any() for each in cells)
    is_sheet = has_our_words or table.has("doubt") or table.has(IDENTITY)
    if is_sheet and table.value_names == {"answer"}:
        return replace(table, rows=table.rows.rename({"value": "answer"}))
    return table


def as_written(sheet: Table, column: str) -> Table:
    """The sheet with the columns of each row's `Identity`, in place of what a spreadsheet has made of them.

    A row that has no identity keeps its cells. `column` is the one to fill in.
    """
    sheet = sheet.with_columns(*unguard_formulas(sheet.rows))  # The guards survive saving in another format.
    is_filled = sheet.rows[column].is_not_null()
    is_confirmed = (sheet.rows[column].str.to_lowercase() == CONFIRMED).fill_null(False)
    if not sheet.has("answer"):
        sheet.refuse(is_confirmed, column, "confirms an answer, but there is no such column", "Write the value.")
    had_list_values = [LIST_VALUE] if sheet.has(LIST_VALUE) else []
    sheet = sheet.with_columns(*(pl.lit(None, pl.String).alias(name) for name in SHOWN if not sheet.has(name)))

    identities = _identities(sheet, is_filled)
    written = identities.with_columns(
        entity=identities["entity"].fill_null(sheet.rows["entity"]),
        slot=identities["slot"].fill_null(sheet.rows["slot"]),
        answer=identities["answer"].fill_null(_answers_among_choices(sheet.rows)).replace("", None),
        list_value=identities[LIST_VALUE].fill_null(sheet.rows[LIST_VALUE]).replace("", None),
    )
    remedy = f"Put it back. In a row that you added, leave {IDENTITY!r} empty."
    for name in ("entity", "slot", *had_list_values):
        is_changed = _is_changed(written[name], sheet.rows[name])
        sheet.refuse(is_filled & is_changed, name, f"is not the {name} that the row's {IDENTITY!r} names", remedy)
    sheet.refuse(
        is_confirmed & _is_changed(written["answer"], sheet.rows["answer"]),
        "answer",
        "is confirmed, but a person or a spreadsheet has changed it",
        f"Write the value itself in place of {CONFIRMED}.",
    )
    return sheet.with_columns(*written)


def with_present_names(sheet: Table, column: str, finder: EntityFinder | None) -> Table:
    """A sheet that is `as_written`, with the present name of each filled row's entity if it has a description."""
    rows = sheet.rows.select("entity", pl.when(pl.col(column).is_not_null()).then("description"))
    if finder is None:
        return sheet
    found = [finder.find(entity, description) if description else entity for entity, description in rows.iter_rows()]
    names = pl.Series("entity", found, pl.String)
    remedy = "Remove the row, and fill in the item's row in a new sheet."
    sheet.refuse(
        names.is_null() & rows["entity"].is_not_null(),
        "entity",
        "is an item that has changed too much to be found again",
        remedy,
    )
    return sheet.with_columns(names)


def filled_rows(sheet: Table, column: str) -> Table:
    """A row for each `value` that is written in a column, with null for no answer. Unfilled rows are left out."""
    sheet = sheet.without(sheet.rows[column].is_null())
    word = sheet.rows[column].str.to_lowercase()
    sheet.refuse(
        word.is_in([YES, NO]) & sheet.rows[LIST_VALUE].is_null(),
        column,
        f"is for one value of a list, but the row has no {LIST_VALUE!r}",
        f"Write {CONFIRMED}, {NO_ANSWER} or the true value.",
    )
    cell = pl.when(word == CONFIRMED).then("answer").when(word == YES).then(_escaped(pl.col(LIST_VALUE)))
    cell = cell.when(~word.is_in([NO_ANSWER, NO])).then(column)
    value = pl.element().str.replace_all(r"\|", "|", literal=True).str.strip_chars()
    values = sheet.rows.select(cell.str.extract_all(_ONE_VALUE).list.eval(value.filter(value != ""))).to_series()
    sheet.refuse(values.list.len() == 0, column, "has no value", f"For no answer, write {NO_ANSWER}.")
    rows = values.to_frame("value").with_row_index().explode("value", empty_as_null=True)
    return sheet.taking(rows["index"]).with_columns(rows["value"])


def refuse_rewritten_names(sheet: Table, claims: pl.DataFrame) -> None:
    """Refuse a row with no identity whose first choice was claimed only for an entity that is the same number."""
    number = pl.col("entity").cast(pl.String).cast(float, strict=False)
    strays = _unclaimed_choices(sheet, claims, pl.col(IDENTITY).is_null() & number.is_not_null())
    if strays.is_empty():
        return
    claimed = claims.select(pl.col("slot", "value").cast(pl.String), number=number)
    strays = strays.with_columns(number=number).join(claimed, on=["number", "slot", "value"], how="semi")
    sheet.refuse(
        _is_among(sheet, strays),
        "entity",
        "stands beside the choices of another entity, so a spreadsheet has rewritten it",
        "Format the column as text, and write the name as the claims do.",
    )


def refuse_renumbered_items(sheet: Table, claims: Claims) -> None:
    """Refuse a row with no description of its item, if the item of that number lacks the row's first choice."""
    is_item = pl.col("entity").is_in(list(claims.structure.owners))
    strays = _unclaimed_choices(sheet, claims.rows, is_item & (pl.col("description").fill_null("") == ""))
    sheet.refuse(
        _is_among(sheet, strays),
        "entity",
        "stands beside the choices of another item, so the items have changed",
        "Remove the row, and fill in the item's row in a new sheet.",
    )


def _unclaimed_choices(sheet: Table, claims: pl.DataFrame, is_checked: pl.Expr) -> pl.DataFrame:
    """The `index`, `entity`, `slot` and `value` of the checked rows whose first choice nobody claimed there."""
    rows = sheet.rows.with_row_index().filter(is_checked, pl.col("choices").is_not_null())
    if rows.is_empty():
        return rows
    rows = rows.select("index", "entity", "slot", value=pl.col("choices").str.extract(_FIRST_CHOICE))
    claimed = claims.select(pl.col("entity", "slot", "value").cast(pl.String))
    return rows.join(claimed, on=["entity", "slot", "value"], how="anti")


def _is_among(sheet: Table, rows: pl.DataFrame) -> pl.Series:
    return pl.int_range(len(sheet.rows), eager=True).is_in(rows["index"].cast(pl.Int64).implode())


def may_be_saved_as(written: str, saved: str) -> bool:
    """Whether saving can have made one cell of the other. It changes a cell's form, where a person changes its content.

    >>> may_be_saved_as("3.10", "3.1"), may_be_saved_as("3.10", "10-Mar"), may_be_saved_as("3.10", "3.2")
    (True, True, False)
    """
    written, saved = _plain(written), _plain(saved)
    if written == saved:
        return True
    if not saved:
        return written in _MISSING_VALUES
    if written in _TRUTH_VALUES:
        return saved in _TRUTH_VALUES[written]
    if _is_numeric(written):
        return bool(_DIGITS.search(saved)) and _may_be_same_number(written, saved)
    return len(written) == len(saved) and all(_may_be_encoded_as(*pair) for pair in zip(written, saved, strict=True))


def first_gap(sheets: Sequence[Table], origin: Origin) -> str | None:
    """The first thing that keeps these sheets, `as_written`, from being a sample, with its remedy; or None.

    An audit lists its entities in the order of a random draw, so its first so many entities are a random sample too.
    Any other choice among its rows may depend on what they showed.
    """
    if not sheets:
        return None
    rows = pl.concat([_with_draw_numbers(sheet, origin) for sheet in sheets])
    filled = rows.filter("is_filled")
    drawn = filled.drop_nulls("draw")
    for (draw,), own in drawn.sort("draw", "number").group_by("draw", maintain_order=True):
        missing = set(range(1, own["last"][-1] + 1)) - set(own["number"])
        if missing:
            return _describe_gap(min(missing), len(missing), rows.filter(draw=draw))
    for name, entity in filled.join(drawn, on="unit", how="anti").select("name", "entity").head(1).iter_rows():
        return f"{name} has a row for {quoted(entity)}, which was not drawn. Remove it."
    return None


def _identities(sheet: Table, is_filled: pl.Series) -> pl.DataFrame:
    """A row for each of the sheet's, which is all null where that has no identity."""
    cells, schema = sheet.rows[IDENTITY], get_type_hints(Identity)
    blank = (None,) * len(schema)
    rows = [tuple(Identity.from_cell(cell or "") or blank) for cell in cells]
    identities = pl.DataFrame(rows, schema, orient="row")
    is_damaged = cells.is_not_null() & identities["entity"].is_null()
    sheet.refuse(is_filled & is_damaged, IDENTITY, "is not as a run wrote it", "Copy it from a new sheet, or empty it.")
    return identities


def _answers_among_choices(rows: pl.DataFrame) -> pl.Series:
    """For rows with no identity. A spreadsheet leaves `choices` alone, which begins with a single answer."""
    answer, choices = pl.col("answer"), pl.col("choices")
    is_intact = answer.is_null() | answer.str.contains("|", literal=True) | choices.str.starts_with(answer + " (")
    first_choice = choices.str.extract(_FIRST_CHOICE).fill_null(answer)
    return rows.select(pl.when(is_intact).then(answer).otherwise(first_choice)).to_series()


def _is_changed(written: pl.Series, saved: pl.Series) -> pl.Series:
    pairs = zip(written.fill_null(""), saved.fill_null(""), strict=True)
    return pl.Series([not may_be_saved_as(*pair) for pair in pairs], dtype=pl.Boolean)


def _plain(cell: str) -> str:
    """Without the case, the spacing and the apostrophes that guard against formulas."""
    return " ".join(normal_name(cell).lower().replace("'", "").split())


def _is_numeric(cell: str) -> bool:
    return bool(_DIGITS.search(cell)) and not any(map(str.isalpha, _NUMERIC_LETTERS.sub("", cell)))


def _may_be_same_number(written: str, saved: str) -> bool:
    """A date in another form is taken on trust. In the same form it must have the same parts, but for the century."""
    try:
        return math.isclose(
            float(written), float(saved), rel_tol=_ROUNDING_WITH_EXPONENT if "e" in saved else _ROUNDING
        )
    except ValueError:
        has_same_form = _DIGITS.sub("0", written) == _DIGITS.sub("0", saved)
        return not has_same_form or _date_parts(written) == _date_parts(saved)


def _date_parts(cell: str) -> list[str]:
    return sorted(digits[-2:].lstrip("0") for digits in _DIGITS.findall(cell))


def _may_be_encoded_as(written: str, saved: str) -> bool:
    """An encoding that lacks a character saves a question mark."""
    return written == saved or (saved == "?" and not written.isascii())


def _with_draw_numbers(sheet: Table, origin: Origin) -> pl.DataFrame:
    """The rows with their places in the draw. A sheet with no identities is taken to be whole and in its order."""
    rows = sheet.rows.with_columns(unit=origin.structure.sampling_unit(sheet.rows["entity"]), name=pl.lit(sheet.name))
    if not rows["draw"].count():
        rows = rows.with_columns(draw="name", number=pl.int_range(1, pl.len() + 1))
        rows = rows.with_columns(last=pl.col("number").max().over("unit"))
    is_filled = pl.col(VERIFIED).is_not_null()
    return rows.select("name", "entity", "slot", "unit", "draw", "number", "last", is_filled=is_filled)


def _describe_gap(number: int, count: int, rows: pl.DataFrame) -> str:
    others = f" (the first of {count:,} such rows)" if count > 1 else ""
    for name, entity, slot in rows.filter(number=number).select("name", "entity", "slot").head(1).iter_rows():
        return (
            f"{name} skips the row of {quoted(entity)}, {quoted(slot)}{others}. Fill in every row up to the end of "
            "the last entity that you began, in the order in which the sheet was written."
        )
    return (
        f"{rows['name'][0]} has lost row {number:,} of its sample{others}. Draw the audit again with the same seed, "
        "and fill in the rows that are missing here."
    )
