"""Every snippet in the manual runs, page by page, in an empty folder with a few small inputs.

A block that follows a file's name and a colon is saved as that file. `python` blocks are run, and `pycon` blocks must
also print what they show. So are the commands in `sh` and `console` blocks, apart from those that install the project
or run these tests.
"""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, command

PAGES = [ROOT / "README.md", *sorted(set((ROOT / "docs").glob("*.md")) - {ROOT / "docs/api.md"})]
BLOCK = re.compile(r"(?:`(?P<file>[\w/]+\.\w+)`:\n\n)?^```(?P<language>\w*)\n(?P<text>.*?)^```", re.S | re.M)
LINK = re.compile(r"\]\((?!\w+://)(?P<target>[\w./-]*)#?(?P<anchor>[\w-]*)\)")
NOT_RUN = ("make ", "pip ")
OUR_COMMAND = "python -m sfvjax."

CLAIMS = """source,entity,slot,value,confidence
parser,Ada Lovelace,born_in,London,0.9
crawler,Ada Lovelace,born_in,Paris,0.8
parser,Ada Lovelace,children,Anne,0.6
"""
CONLL = "#begin document (d); part 000\nd 0 0 Ada (1)\nd 0 1 she (1)\nd 0 2 Anne (2)\n#end document\n"
APF = """<source_file><document DOCID="d"><entity ID="e" TYPE="PER" CLASS="SPC"><entity_mention TYPE="NAM">
<head><charseq START="4" END="6">Ada</charseq></head></entity_mention></entity></document></source_file>"""
RUN = "Q1\tper:title\tteam\tD2\tpotter\t10-15\t0-3\t0-40\t0.9\n"
INPUTS = {
    **dict.fromkeys(("claims.csv", "new.csv", "claims/part.csv"), CLAIMS),
    **dict.fromkeys(("gold.csv", "values.csv"), "entity,slot,value\nAda Lovelace,born_in,London\n"),
    **dict.fromkeys(("key.conll", "old.conll", "new.conll", "responses/a.conll", "responses/b.conll"), CONLL),
    **dict.fromkeys(("key.apf.xml", "response.apf.xml"), APF),
    "runs/team1.tsv": RUN,
    "places.csv": "child,parent\nLondon,England\n",
    "key.tsv": "1\tQ1:per:title\tD2\tpotter\t10-15\t0-3\t0-40\tC\tC\tC\tC\t1\n",
    "queries.xml": '<kbpslotfill><query id="Q1"><enttype>PER</enttype></query></kbpslotfill>',
}


def save(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")


def shell(script):
    lines = script.replace("\\\n", "").splitlines()
    return "".join(printed_by(line) for line in lines if not line.startswith(NOT_RUN))


def printed_by(line):
    if line.startswith(OUR_COMMAND):  # The shell splits its words, as it would for a user.
        words = printed_by(rf"printf '%s\n' {line.removeprefix(OUR_COMMAND)}").splitlines()
        done = command(*words, cwd=".")
    else:
        done = subprocess.run(["sh", "-ec", line], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, f"{line}\n{done.stderr}"
    return done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for name, text in INPUTS.items():
        save(name, text)
    blocks = list(BLOCK.finditer(page.read_text(encoding="utf-8")))
    for block in blocks:
        if block["file"]:
            save(block["file"], block["text"])

    names = {"__name__": "__main__"}
    for language, text in (block.group("language", "text") for block in blocks if not block["file"]):
        assert language in ("python", "pycon", "sh", "console", "text"), "Name the file that this block belongs in."
        if language == "python":
            exec(text, names)
        elif language == "pycon":
            example = doctest.DocTestParser().get_doctest(text, names, page.name, None, 0)
            assert (
                doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example, clear_globs=False)[0] == 0
            )
            names = example.globs
        elif language == "sh":
            shell(text)
        elif language == "console":
            line, *shown = text.splitlines()
            printed = shell(line.removeprefix("$ "))
            assert [row for row in shown if row not in printed] == [], printed


def links(page):
    """The file and the anchor of each link that stays within the project."""
    found = LINK.findall(page.read_text(encoding="utf-8"))
    return [((page.parent / target).resolve() if target else page, anchor) for target, anchor in found]


def anchors(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    headings = re.findall(r"^#+ (.*)", prose, re.M)
    return {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = [
        f"{target.name}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    linked = {target for target, _ in links(ROOT / "README.md")}
    assert set((ROOT / "docs").glob("*.md")) - linked == set()
