"""Claim tables made from real data of other kinds, which played no part in the design of the pooled model."""

import json

import polars as pl
from common import data
from tasks import SLOT, Task


def _table(*parts):
    return pl.read_csv(data(*parts), infer_schema=False)


def population():
    """Cities' populations from Wikipedia's editors, matched exactly."""
    return Task.read(*(_table("tables", "population", file) for file in ("claims.csv", "gold.csv")), by_accuracy=True)


def emotion_sign():
    """Whether a crowd's rating of a headline is below, at or above 0."""
    sign = pl.col("value").cast(float).sign().cast(int).cast(str)
    tables = (_table("tables", "emotion", file).with_columns(sign) for file in ("claims.csv", "gold.csv"))
    return Task.read(*tables, by_accuracy=True)


def _tokens(name, file):
    """A row for each token of each span."""
    spans = _table("spans", name, file).drop_nulls()
    tokens = spans.with_columns(token=pl.int_ranges(pl.col("start").cast(int), pl.col("end").cast(int)))
    return tokens.explode("token", empty_as_null=False).rename({"label": "value"}).drop("start", "end")


def _token_task(name, with_outside):
    """The tokens that some source marked. With `with_outside`, a source that read the document has a label for each."""
    claims, keys = _tokens(name, "spans.csv"), ["document", "token"]
    marked = claims.select(keys).unique()
    if with_outside:
        read = _table("spans", name, "spans.csv").select("source", "document").unique().join(marked, on="document")
        claims = read.join(claims, on=["source", *keys], how="left").fill_null("O")
    gold = marked.join(_tokens(name, "gold.csv"), on=keys, how="left").fill_null("O")
    as_slots = {"entity": pl.concat_str(keys, separator=":"), "slot": pl.lit("tag")}
    return Task.read(*(table.with_columns(**as_slots).drop(keys) for table in (claims, gold)), by_accuracy=True)


def conll_tokens():
    return _token_task("conll_mturk", with_outside=True)


def restaurant_tokens():
    return _token_task("restaurants_rules", with_outside=False)


def _leaves(node, path=""):
    if isinstance(node, dict):
        for key, value in node.items():
            yield from _leaves(value, f"{path}.{key}")
    elif node is not None and str(node).strip():
        yield path, str(node).strip()


def _fields(path):
    records = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    rows = [(record["id"], *leaf) for record in records for leaf in _leaves(record) if leaf[0] != ".id"]
    return pl.DataFrame(rows, dict.fromkeys([*SLOT, "value"], pl.String), orient="row")


def _record_task(name):
    """Each field of a record is a slot, which may have no answer."""
    files = sorted(data("records", name, "sources").glob("*.jsonl"))
    claims = pl.concat(_fields(path).with_columns(source=pl.lit(path.stem)) for path in files)
    return Task.read(claims, _fields(data("records", name, "gold.jsonl")), by_accuracy=False)


def library_cards():
    return _record_task("library_cards")


def rct_numbers():
    return _record_task("rct_numbers")


UNSEEN = [population, emotion_sign, conll_tokens, restaurant_tokens, library_cards, rct_numbers]
