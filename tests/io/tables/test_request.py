import numpy as np
from polars.testing import assert_frame_equal

from sfvjax.data.layout import TableLayout
from sfvjax.errors import InputError
from sfvjax.io.tables import read_claims
from sfvjax.io.tables.request import plain_request

PLAIN = {"source": "llm", "entity": "Ada", "slot": "born in", "value": "London", "confidence": 0.5}
ODD_CELLS = [None, "", " x", "e\u0301", "0.5", "a\tb", "[1]", 1, True, 1.5, float("nan"), ["x"], np.float64(0.5)]


def outcome(rows):
    try:
        return read_claims(rows)
    except InputError as error:
        return str(error)


def test_the_shortcut_reads_what_the_general_reader_does():
    """Only a list takes the shortcut, so a tuple of the same rows does not."""
    rng, shortcuts = np.random.default_rng(0), 0
    for _ in range(300):
        keys = [str(key) for key in rng.permutation(list(PLAIN)) if rng.random() < 0.9]
        rows = [{key: PLAIN[key] for key in keys} for _ in range(rng.integers(1, 4))]
        if rng.random() < 0.6:
            rows[-1][str(rng.choice([*PLAIN, "Value", "group", "other"]))] = ODD_CELLS[rng.integers(len(ODD_CELLS))]
        shortcuts += plain_request(rows, TableLayout()) is not None
        quick, general = outcome(rows), outcome(tuple(rows))
        if isinstance(general, str):
            assert quick == general
        else:
            assert_frame_equal(quick.rows, general.rows)
            assert (quick.notes, quick.origin) == (general.notes, general.origin)
    assert 50 < shortcuts < 250
