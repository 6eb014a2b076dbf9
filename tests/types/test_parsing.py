import subprocess
import sys
from datetime import date
from decimal import Decimal
from fractions import Fraction

import polars as pl
import pytest
from babel.dates import format_date
from babel.numbers import format_currency
from hypothesis import given, settings
from hypothesis import strategies as st

from sfvjax.errors import SettingError
from sfvjax.grouping.dates import dates
from sfvjax.testing import check_value_type
from sfvjax.types import Date, Money, Number, Ordinal
from sfvjax.types.readings import resolved_types


def read(value_type, texts, column="number"):
    return value_type(pl.Series(list(texts)))[column].to_list()


NUMBERS = {
    **dict.fromkeys(("4,321.5", "4.321,5", "4 321,50", "4'321.5", "+4321.5", "4.3215e3", r"4{,}321.5"), 4321.5),
    **dict.fromkeys((".75", "0,75", "75 %", "75 percent", "3/4", "¾", r"$\frac{3}{4}$", r"\boxed{\tfrac34}"), 0.75),
    **dict.fromkeys(("-2.5", "\u22122.5", "(2.50)", "-2 1/2", "-2½", r"-\dfrac{5}{2}", r"\frac{-5}{2}"), -2.5),
    **dict.fromkeys(("3 million", "three million", "30,00,000", r"3 \times 10^{6}", "3\u00d710⁶"), 3e6),
    **{"7 100,250": 7100.25, "7,250": 7250, "7.250": 7.25, "0,250": 0.25, "forty-two": 42},
    **dict.fromkeys(("1,2,3", "1.2.3", "4-5", "4 or 5", "4 5", "1/0", "1e999", "nan", "8 kg", "8k", "€8 USD", "-")),
}


def test_numbers():
    assert dict(zip(NUMBERS, read(Number(), NUMBERS), strict=True)) == NUMBERS
    assert read(Number(decimal=","), ["7,250", "7.250", "7.25"]) == [7.25, 7250, 7.25]


@settings(max_examples=5)
@given(st.lists(st.decimals(-(10**9), 10**9, places=2), min_size=30))
def test_pythons_formats_read_back(amounts):
    european = str.maketrans(",.", ".,")
    for write in ("{:,}".format, "{:e}".format, lambda x: f"{x:,}".translate(european), lambda x: str(Fraction(x))):
        assert read(Number(), map(write, amounts)) == list(map(float, amounts))
    assert read(Number(), (f"{x * Decimal(100)}%" for x in amounts)) == list(map(float, amounts))


def test_readings_are_equal_only_for_equal_numbers():
    zero, minus_zero, long, longer = read(Number(), ["0.0", "-0", "9" * 20, "9" * 19 + "8"], "reading")
    assert zero == minus_zero
    assert long != longer


def test_money():
    texts = ["$1.5k", "USD 1,500", "1500 dollars", "$1,500 CAD", "C$1500", "1.500,00 €", "1500eur", "¥1500", "1500"]
    assert set(read(Money(), texts)) == {1500}
    assert read(Money(), texts, "unit") == ["USD", "USD", "USD", "CAD", "CAD", "EUR", "EUR", "JPY", None]
    assert read(Money("CAD"), ["$5", "US$5", "5"], "unit") == ["CAD", "USD", "CAD"]
    assert read(Money("EUR"), ["$5", "5"], "unit") == ["USD", "EUR"]
    assert read(Money(), ["-$5", "$-5", "($5.00)", "$5 - $6"]) == [-5, -5, -5, None]


@pytest.mark.parametrize(
    ("currency", "place"),
    [
        *(("EUR", "de_DE"), ("EUR", "fr_FR"), ("EUR", "en_IE"), ("BRL", "pt_BR"), ("IDR", "id_ID"), ("VND", "vi_VN")),
        *(("PLN", "pl_PL"), ("TRY", "tr_TR"), ("UAH", "uk_UA"), ("NGN", "en_NG"), ("INR", "en_IN"), ("THB", "th_TH")),
        *(("PHP", "en_PH"), ("KWD", "en_US"), ("TND", "fr_FR"), ("ISK", "de_DE"), ("JPY", "ja_JP"), ("GBP", "en_GB")),
    ],
)
def test_amounts_read_back_as_each_country_writes_them(currency, place):
    amounts = [7, 3600, 48_125, 9_870_000]
    texts = [format_currency(amount, currency, locale=place) for amount in amounts]
    assert Money()(pl.Series(texts)).select("number", "unit").rows() == [(amount, currency) for amount in amounts]


def test_three_digits_after_a_mark():
    amounts = {"7.300 €": 7300, "€7,300": 7300, "R$ 7.305": 7305, "¥7.300": 7300, "7.300 BHD": 7.3, "7,300 TND": 7.3}
    amounts |= {"€0.300": 0.3, "€7.300 million": 7.3e6, "$7.309": None, "£7.300": None}
    assert read(Money(), amounts) == read(Number(), amounts) == list(amounts.values())
    assert read(Money(), ["7.300", "7.305", "7,300"]) == [None, 7.305, 7300]
    assert read(Money("EUR"), ["7.300", "7.305"]) == [7300, None]
    assert read(Money("CLP"), ["$7.305", "7.305"]) == [7305, 7305]
    assert read(Money(decimal="."), ["7.300 €", "$7.309"]) == [7.3, 7.309]


def test_only_currencies_are_currencies():
    others = ["3 LBS", "3 MPH", "QTY 3", "3 XXX", "3 kr", "3 p", "about 3", "₱3 EUR"]
    assert read(Money(), others) == read(Number(), others) == [None] * len(others)
    assert read(Number(), ["3 cup", "3 Ft", "3 pounds"]) == [None] * 3
    texts = ["3 Ft", "3 sek", "3 kr NOK", "$3 HKD", "USD$3", "3 Swiss francs", "three euros", "RM3", "3,- €"]
    assert read(Money(), texts, "unit") == ["HUF", "SEK", "NOK", "HKD", "USD", "CHF", "EUR", "MYR", "EUR"]
    assert set(read(Money(), texts)) == {3}
    assert read(Money("DKK"), ["3 kr."], "unit") == ["DKK"]


@pytest.mark.parametrize(
    "language", ["de", "fr", "es", "pt", "it", "nl", "sv", "ru", "uk", "tr", "hu", "el", "ja", "ko"]
)
def test_dates_read_back_in_other_languages(language):
    days = [date(2019, month, 2 * month) for month in range(1, 13)]
    texts = [
        format_date(day, form, language) for form in ("long", "full")[: 1 + (language not in "jako")] for day in days
    ]
    assert set(read(Date(), texts, "reading")) == {day.isoformat() for day in days}


def test_a_month_is_never_guessed():
    texts = ["9 listopada 2019", "30 février 2019", "vor 9. Mai 2019", "Mai 2019", "1er août"]
    assert read(Date(), texts, "reading") == [None, None, None, "2019-05-XX", "XXXX-08-01"]
    assert [read(Date(language=name), texts[:1], "reading") for name in ("pl", "hr")] == [
        ["2019-11-09"],
        ["2019-10-09"],
    ]
    with pytest.raises(SettingError, match="language"):
        Date(language="Polish")


def test_plain_values_do_not_load_babel():
    code = """if True:
        import sys, sfvjax
        rows = [dict(source="a", entity="e", slot=slot, value=text) for slot, text in zip("nd", ["1.5", "3 May 2020"])]
        sfvjax.aggregate(rows, types={"n": "number", "d": "date"}).answers
        assert "babel" not in sys.modules"""
    subprocess.run([sys.executable, "-c", code], check=True)


@settings(max_examples=5)
@given(st.lists(st.dates(date(1970, 1, 1), date(2069, 12, 31)), min_size=30))
def test_pythons_dates_read_back(days):
    unambiguous = ["%Y-%m-%d", "%Y%m%d", "%d %B %Y", "%a, %b %d, %Y", "%d-%b-%y", "%Y-%m-%dT23:59:00Z"]
    for order, forms in {None: unambiguous, "mdy": ["%m/%d/%Y"], "dmy": ["%d. %m. %y"], "ymd": ["%y-%m-%d"]}.items():
        texts = [day.strftime(form) for form in forms for day in days]
        assert read(Date(order), texts, "reading") == [day.isoformat() for day in days] * len(forms)


def test_a_date_is_never_guessed():
    assert read(Date(), ["4/5/2021", "4/4/2021", "25/4/2021"], "reading") == [None, "2021-04-04", "2021-04-25"]
    assert read(Date("mdy"), ["25/4/2021", "2/29/2021", "April 31, 2021", "soon"], "reading") == [None] * 4
    assert read(Date(), ["May 2021", "2021"], "reading") == ["2021-05-XX", "2021-XX-XX"]


def test_the_grouping_and_the_type_read_an_evident_date_alike():
    texts = ["2021-4-25", "2021/04/25", "25.4.2021", "4/25/2021", "sunday, april 25th, 2021", "the 25th of apr. 2021"]
    assert dates(pl.Series(texts)).to_list() == read(Date(), texts, "reading") == ["2021-04-25"] * len(texts)


def test_some_forms_are_dates_only_where_one_is_declared():
    texts = ["2021.4.25", "20210425", "2021年4月25日", "25-apr-21", "25/4/21", "25 avril 2021", "2021-04-25 10:30"]
    assert read(Date(), texts, "reading") == ["2021-04-25"] * len(texts)
    assert dates(pl.Series([*texts, "25 april 2021"])).to_list() == [None] * len(texts) + ["2021-04-25"]


def test_a_year_of_two_digits_is_one_from_1970_to_2069():
    texts = ["1/2/69", "1/2/70", "1-feb-00", "1-feb-99"]
    assert read(Date("dmy"), texts, "reading") == ["2069-02-01", "1970-02-01", "2000-02-01", "1999-02-01"]


@pytest.mark.parametrize("value_type", [Number(), Money("EUR"), Date("dmy"), Ordinal(), Ordinal([2021, "x"])], ids=repr)
def test_the_built_in_types_conform(value_type):
    check_value_type(value_type, ["2021", "2,021.0", "x", "4/5/2021"])


def test_the_check_finds_a_reading_that_depends_on_other_texts():
    with pytest.raises(AssertionError, match="other texts"):
        check_value_type(lambda texts: texts.rank().to_frame("reading"), ["a", "b"])


def test_names():
    given = {"a": "number:1%", "b": {"c": "money:EUR", "d": "ordinal:lo<hi"}, "e": "date"}
    assert resolved_types(given) == {"a": Number("1%"), "b.c": Money("EUR"), "b.d": Ordinal(["lo", "hi"]), "e": Date()}


@pytest.mark.parametrize(
    "given",
    ["int", Number, "number:-1", "number:a", "money:euro", "date:ydm", "ordinal:a", "ordinal:a<A", None],
)
def test_a_bad_type_is_refused(given):
    with pytest.raises(SettingError):
        resolved_types({"a": given})


def test_a_code_that_iso_lacks_is_a_currency_only_if_it_is_declared():
    texts = pl.Series(["0.25 BTC", "3 ETH"])
    assert Money("BTC")(texts)["number"].to_list() == [0.25, None]
    assert Money()(texts)["number"].to_list() == [None, None]
