import pytest

from sfvjax.io.files import format_of

WORD = "1\tAda" + "\t_" * 8 + "\n"
SAMPLES = {
    "kbp": ["\n7\tQ1:per:age\tD1\t-1\n", "Q1\tper:age\tteam\tNIL\n".encode("utf-16")],
    "conll": ["# a remark\r\n# begin document x", f"#begin document x\n{WORD}"],
    "conllu": ["# newdoc\n", f"# text = Ada\r\n{WORD}"],
    "apf": ['<?xml version="1.0"?>\n<source_file>'],
    "weps": ['\ufeff<clustering name="A">'],
    "json": ['{"text": "#begin document"}', '[\n {"a": 1}]', "[1, 2]", "[]"],
    "delimited": ["entity\tslot\tvalue\nQ1\tper:age\t40\n", "item,cluster\n<clustering>,1", "[2024] export\na,b"],
    "empty": ["", "\ufeff\n"],
}


@pytest.mark.parametrize("name", SAMPLES)
def test_content_tells_the_format(save, name):
    assert {format_of(save(sample, "file")) for sample in SAMPLES[name]} == {name}
