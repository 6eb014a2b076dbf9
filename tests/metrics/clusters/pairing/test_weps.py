import pytest

from sfvjax.errors import InputError, SfvjaxWarning
from sfvjax.metrics.clusters import pairing


def read_pair(key, response):
    return pairing.read_pair(key, response)[1]


def written(path, *entities, name=""):
    pages = ["".join(f'<doc rank="{rank}"/>' for rank in ranks) for ranks in entities]
    body = "".join(f'<entity id="{number}">{docs}</entity>' for number, docs in enumerate(pages))
    path.write_text(f'<clustering name="{name}">{body}<discarded><doc rank="9"/></discarded></clustering>')
    return path


def test_only_pages_that_the_key_assigns_count(tmp_path):
    key = written(tmp_path / "Ida_Roe.clust.xml", [0, 1], [1])
    pair = read_pair([key], [written(tmp_path / "run.xml", ["000", 0, 9], [5])])
    assert pair.key.height == 3
    assert pair.response.rows() == [("Ida_Roe", "0", "0", "page 0")]


def test_names_match_by_attribute_and_missing_ones_stay(tmp_path):
    keys = [written(tmp_path / f"{name}.xml", [1]) for name in ("Ida_Roe", "Max_Poe")]
    with pytest.warns(SfvjaxWarning, match="Max_Poe"):
        pair = read_pair(keys, [written(tmp_path / "1.xml", [1], name="Ida Roe")])
    assert (pair.key.height, pair.response["document"].to_list()) == (2, ["Ida_Roe"])


@pytest.mark.parametrize(
    ("ranks", "name", "message"), [([1], "B", "no document in common"), ([""], "A", "no rank"), ([2], "A", "none of")]
)
def test_bad_responses(tmp_path, ranks, name, message):
    with pytest.raises(InputError, match=message):
        read_pair([written(tmp_path / "k.xml", [1], name="A")], [written(tmp_path / "r.xml", ranks, name=name)])
