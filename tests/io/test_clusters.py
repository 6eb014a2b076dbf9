import json

import pytest

from sfvjax._util.wording import command_line_names
from sfvjax.errors import InputError
from sfvjax.io.clusters import read_side
from sfvjax.io.clusters.clustering import ClusterLayout


@pytest.mark.parametrize("prefix", ["", "data."])
@pytest.mark.parametrize(
    ("records", "keys"),
    [
        ([{"doc_key": "a", "chains": [["x", "y"]]}], ["response_field", "columns"]),
        ([{"doc_key": "a", "clusters": [["x"]]}] * 2, ["columns.document"]),
    ],
)
def test_a_remedy_names_the_keys_of_the_command_in_use(tmp_path, prefix, records, keys):
    path = tmp_path / "response.jsonl"
    path.write_text("\n".join(map(json.dumps, records)))
    with command_line_names(), pytest.raises(InputError) as caught:
        read_side(path, "response", ClusterLayout.of(prefix=prefix))
    for key in keys:
        assert f" {prefix}{key}" in str(caught.value)
