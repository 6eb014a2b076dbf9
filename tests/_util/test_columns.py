"""The steps on columns must agree with plain Python."""

import numpy as np
import polars as pl
import pytest

from sfvjax._util.columns import as_enum, codes, frame_of, is_in, positions, sorted_distinct, take, with_columns

NAMES = ["b", "é", "", "Z", "b", "\U0001d49c", "\uff5e", "a b"]


@pytest.fixture(params=[0, 1, 300])
def texts(request):
    return pl.Series("text", np.random.default_rng(0).choice([*NAMES, "other"], request.param).tolist(), pl.String)


def test_positions(texts):
    assert positions(NAMES, texts).tolist() == [NAMES.index(text) if text in NAMES else -1 for text in texts]
    assert is_in(texts, {"b", ""}).tolist() == [text in ("b", "") for text in texts]
    assert is_in(texts, ()).tolist() == [False] * len(texts)


@pytest.mark.parametrize("count", [0, 1, 255, 256, 257])
def test_positions_among_any_number_of_names(count):
    names = [str(k) for k in range(count)]
    assert positions(names, pl.Series(names[::-1])).tolist() == list(range(count))[::-1]
    assert positions(names, pl.Series(["other", None, *names])).tolist() == [-1, -1, *range(count)]
    assert positions(names, as_enum(pl.Series(["other", *names]))).tolist() == [-1, *range(count)]


def test_codes_of_the_sorted_texts(texts):
    place, names = codes(as_enum(texts))
    assert names.to_list() == sorted_distinct(texts).to_list() == sorted(set(texts))
    assert [names[int(k)] for k in place] == texts.to_list()


def test_frames_are_changed_in_copies(texts):
    frame, backwards = texts.to_frame().with_row_index(), np.arange(len(texts))[::-1]
    changed = with_columns(take(frame, backwards), index=backwards + 1, first=texts)
    assert changed.columns == ["index", "text", "first"]
    assert changed.rows() == [(k + 1, texts[int(k)], texts[row]) for row, k in enumerate(backwards)]
    with_columns(frame, text=backwards)
    assert frame["text"].to_list() == texts.to_list()


def test_changing_a_column_does_not_reach_another_with_the_same_content():
    frame_of(a=np.arange(3))["a"].scatter(0, 9)
    frame_of(a=np.arange(3))[1, "a"] = 9
    assert frame_of(a=np.arange(3))["a"].to_list() == [0, 1, 2]
