import pytest

import sfvjax
from sfvjax.errors import InputError


def test_sources_that_looked_and_found_nothing_give_an_empty_result(tmp_path):
    records = [{"id": 1, "town": None}, {"id": 2, "town": None}]
    result = sfvjax.aggregate_records({"a": records, "b": records})
    assert result.records() == records
    assert result.write(tmp_path, [{"id": 1, "town": "Rome"}])["recall"] == 0
    assert sfvjax.load_model(tmp_path / "model.json") == result.model


def test_a_table_with_no_claims_is_refused():
    with pytest.raises(InputError, match="no claims"):
        sfvjax.aggregate([{"source": "a", "entity": "e", "value": None, "empty": True}])
