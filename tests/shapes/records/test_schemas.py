import datetime
import enum
import json
import random
from typing import Annotated, Literal

import jsonschema
import pytest
from pydantic import BaseModel, ConfigDict, Field

import sfvjax
from sfvjax.errors import InputError


class State(enum.StrEnum):
    PAID = "Paid"
    DUE = "Due"


class Card(BaseModel):
    model_config = ConfigDict(extra="forbid")
    kind: Literal["card"]
    digits: Annotated[str, Field(pattern=r"^[0-9]{4}$")]


class Transfer(BaseModel):
    model_config = ConfigDict(extra="forbid")
    kind: Literal["transfer"]
    bank: str
    fee: float = 0


class Line(BaseModel):
    name: Annotated[str, Field(min_length=1)]
    count: Annotated[int, Field(ge=1)]
    price: float | str | None = None
    parts: list["Line"] = []


class Invoice(BaseModel):
    model_config = ConfigDict(extra="forbid")
    id: int
    state: State
    due: datetime.date | None
    signed: bool = False
    payment: Annotated[Card | Transfer, Field(discriminator="kind")]
    corner: tuple[str, int]
    tags: set[str]
    readers: Annotated[list[str], Field(min_length=1, max_length=2)]
    rates: dict[str, float] = {}
    lines: list[Line]


def invoice(rng, number):
    """A valid simulated record. Sources that call this with one number agree in about half of their choices."""

    def choose(*options):
        return random.Random(f"{number} {options}").choice(options) if rng.random() < 0.5 else rng.choice(options)

    def line(name):
        return {"name": name, "count": choose(1, 2, 3, 40), **choose({}, {"price": None}, {"price": "2.50"})}

    card = {"kind": "card", "digits": choose("0042", "1234")}
    return {
        "id": number,
        "state": choose("Paid", "Due"),
        "due": choose(None, "2031-04-05", "2031-05-04"),
        "payment": choose(card, {"kind": "transfer", "bank": choose("North", "South"), "fee": 1.5}),
        "corner": [choose("top", "foot"), choose(1, 2, 3)],
        "tags": choose([], ["new"], ["new", "big"], ["big", "late"]),
        "readers": choose(["Al"], ["Bea", "Al"], ["Cid", "Bea"], ["Al", "Cid"], ["Dee"]),
        "rates": choose({}, {"vat": 0.2}),
        "lines": [line(name) | {"parts": [line("screw")]} for name in choose(["shelf"], ["shelf", "drawer"], [])],
    }


def spoiled(rng, value):
    if isinstance(value, dict):
        parts = {key: part if key == "id" else spoiled(rng, part) for key, part in value.items()}
        return {key: part for key, part in parts.items() if key == "id" or rng.random() > 0.1} | rng.choice(
            [{}, {"note": "hi"}]
        )
    if rng.random() < 0.2:
        return rng.choice([None, "", "unknown", 2.5, -1, [value, value], {"value": value}, str(value).upper()])
    return [spoiled(rng, part) for part in value] if isinstance(value, list) else value


@pytest.mark.parametrize("seed", range(4))
def test_the_output_is_valid_if_any_sources_record_is(seed):
    rng = random.Random(seed)
    sources = {f"s{k}": [invoice(rng, n) for n in range(20)] for k in range(2 + seed * 2)}
    sources |= {name: [spoiled(rng, each) for each in own] for name, own in list(sources.items())[1 : seed * 2]}
    result = sfvjax.aggregate_records(sources, schema=Invoice)
    for record in result.records():
        Invoice.model_validate_json(json.dumps(record), strict=True)
        jsonschema.validate(record, Invoice.model_json_schema())
    assert not [note for note in result.notes if "too little" in note]
    renamed = {f"t{9 - k}": own for k, own in enumerate(sources.values())}
    assert sfvjax.aggregate_records(renamed, schema=Invoice).records() == result.records()


def test_valid_records_that_all_sources_give_come_back():
    records = [invoice(random.Random(n), n) for n in range(20)]
    assert sfvjax.aggregate_records(dict.fromkeys("abc", records), schema=Invoice).records() == records
    objects = [Invoice.model_validate(record) for record in records]
    fused = sfvjax.aggregate_records(dict.fromkeys("abc", objects), schema=Invoice).records()
    assert [Invoice.model_validate(record) for record in fused] == objects


def fused(values, schema, required=False, **options):
    """The result for the field x of one record, with a source for each value. `...` leaves the field out."""
    sources = {f"s{k}": [{"id": 1, "y": "same"} | ({} if x is ... else {"x": x})] for k, x in enumerate(values)}
    whole = {
        "properties": {"x": schema},
        "required": ["x"] * required,
        "$defs": {"Size": {"$anchor": "size", "enum": ["S", "M", "L"]}},
    }
    return sfvjax.aggregate_records(sources, schema=whole, **options)


@pytest.mark.parametrize(
    ("values", "schema", "meant"),
    [
        (["L", "L", "M"], {"allOf": [{"$ref": "#size"}, {"enum": ["M", "XL"]}]}, "M"),
        (["XL", "XL", "s"], {"$ref": "#/$defs/Size", "type": "string"}, "S"),
        (["other"] * 3, {"anyOf": [{"const": "one"}, True]}, "other"),
        (
            [{"a": 7}] * 3,
            {"oneOf": [{"properties": {"a": {"const": 1}}, "required": ["b"]}, {"type": "object"}]},
            {"a": 7},
        ),
        ([1.5, 1.5, 3.0], {"type": "integer"}, 3),
        (["1,200", "1200.0", 9], {"type": "integer"}, 1200),
        ([0, 0, 5], {"type": "number", "exclusiveMinimum": 0}, 5),
        ([75001, 75001, "75002"], {"type": "string"}, "75001"),
        (["True", "true", False], {"type": "boolean"}, True),
        (["May 4, 2021", "4 May 2021", "2021-04-05"], {"type": "string", "format": "date"}, "2021-05-04"),
        (["ab1", "ab1", "AB-1"], {"type": "string", "pattern": "-"}, "AB-1"),
        (["one", "one", ["one"]], {"type": "array"}, ["one"]),
        ([["one"], ["one"], "one"], {"type": "string"}, "one"),
        ([[4, 2], [2, 4, 9], [4, 2]], {"type": "array", "uniqueItems": True}, [4, 2]),
        ([["a", "3"], ["b", "3"], ["b", 4]], {"prefixItems": [{"type": "string"}, {"type": "integer"}]}, ["b", 3]),
        ([["a", "3"]] * 2, {"items": [{"type": "string"}, {"type": "integer"}]}, ["a", 3]),
        ([["p", "q", "r"], ["p", "q", "r"], ["p", "r"]], {"maxItems": 2}, ["p", "r"]),
        (
            [{"n_a": "1", "b": 2}] * 2,
            {"patternProperties": {"^n_": {"type": "integer"}}, "additionalProperties": False},
            {"n_a": 1},
        ),
        ([None, None, 3], {"type": ["integer", "null"]}, None),
        ([None, None, 3], {"type": "integer"}, ...),
        ([..., ..., ...], {"type": ["integer", "null"]}, ...),
        (["9 kilos"] * 3, {"type": "number"}, None),
    ],
)
def test_a_field_has_a_form_that_its_schema_allows(values, schema, meant):
    assert repr(fused(values, schema).records()[0].get("x", ...)) == repr(meant)


@pytest.mark.parametrize(
    ("values", "schema", "meant"),
    [
        ([None, ..., 3], {"type": "integer"}, 3),
        ([..., ...], {"type": ["integer", "null"]}, None),
        ([None, ...], {"type": "array"}, []),
        ([None, "", None, "ghost", None], {"type": "string"}, ""),
        ([None] * 6 + ["only"], {"type": "string"}, "only"),
    ],
)
def test_a_required_field_is_there(values, schema, meant):
    assert fused(values, schema, required=True).records()[0]["x"] == meant


def test_a_required_value_that_all_dispute_shows_its_doubt():
    shown = fused(range(9), {"type": "integer"}, required=True).records(probabilities=True)[0]["x"]
    assert shown["value"] in range(9)
    assert shown["probability"] < 0.2


def test_what_is_set_aside_or_stays_invalid_is_noted():
    result = fused(["XL", "XL", ...], {"$ref": "#size"}, required=True)
    assert "Set aside 2 values of 'x' that the schema does not allow: 'XL'" in result.notes[0]
    assert "in 1 record. The first is '1', where '$' breaks 'required'" in result.notes[1]


@pytest.mark.parametrize("schema", [{"type": "string"}, {"anyOf": [{"type": "string"}, {"type": "null"}]}])
def test_an_object_in_the_place_of_a_text_is_set_aside_and_has_no_say(schema):
    result = fused([{"town": {"name": "Oslo"}}, {"town": {"name": "Oslo"}}, "Oslo"], schema)
    assert result.records() == [{"id": 1, "x": "Oslo", "y": "same"}]
    assert sorted(result.answers["slot"]) == ["x", "y"]
    assert "Set aside 2 values of 'x.town.name'" in result.notes[0]


def test_a_true_value_counts_although_the_schema_does_not_allow_it():
    result = fused([2, 2, 2], {"type": "integer"})
    scores = result.score([{"id": 1, "x": 2.5, "y": "same"}])
    assert (scores["precision"], scores["recall"]) == (0.5, 0.5)


def test_a_users_type_reads_the_texts_for_the_schema():
    assert fused(["$1.2m", "1200000 USD", 5], {"type": "integer"}, types={"x": "money"}).records()[0]["x"] == 1_200_000
    day = {"type": "string", "format": "date"}
    assert fused(["03/04/2031"] * 2, day, types={"x": "date:dmy"}).records()[0]["x"] == "2031-04-03"


def test_a_correction_follows_the_schema():
    def corrected(value, schema):
        return fused([1, 1], schema, required=True, corrections=[{"entity": "1", "slot": "x", "value": value}])

    assert corrected("1,500", {"type": "integer"}).records()[0]["x"] == 1500
    assert corrected("m", {"enum": [1, "M"]}).records()[0]["x"] == "M"
    for value in ("2.5", None):
        with pytest.raises(InputError, match="contradicts the schema"):
            corrected(value, {"type": "integer"})


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({"$ref": "https://example.invalid/size.json"}, "which is not in it"),
        ({"$ref": "#/$defs/Colour"}, "which is not in it"),
        ({"anyOf": [{"$ref": "#/properties/x"}]}, "defined as itself"),
        ({"type": "text"}, r"'text' at \$.properties.x.type"),
        ({"pattern": "("}, "does not allow"),
    ],
)
def test_a_broken_schema_is_refused_whatever_the_records_hold(schema, words):
    with pytest.raises(InputError, match=words):
        fused([...], schema)
