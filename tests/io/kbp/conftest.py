import pytest


@pytest.fixture
def write(tmp_path):
    """Write lines to a file in a temporary folder. A `|` stands for a tab."""

    def write(name, *lines):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"{line}\n" for line in lines).replace("|", "\t"), encoding="utf-8")
        return path

    return write


@pytest.fixture
def line_of():
    """One answer in each run layout."""
    return {
        "2012": "Q1|per:title|team|D2|potter|10|15|0|40|0.5",
        "2013": "Q1|per:title|team|D2|potter|10-15|0-3,50-53||0.5",
        "2014": "Q1|per:title|team|D2:100-140,D2:20-60,D1:7-9|potter|D2:10-15|0.5",
        "coldstart2015": "Q1|per:title|team|D2:0-40|potter|STRING|D2:10-15|0.5",
        "coldstart2017": "Q1|per:title|team|D2:0-40;D1:5-9|potter|STRING|D2:10-15|0.5|:String_7",
    }
