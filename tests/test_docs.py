import re

from support import ROOT, command


def test_the_readme_shows_what_its_command_prints(tmp_path):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    (tmp_path / "claims.csv").write_text(re.search(r"```csv\n(.*?)```", readme, re.S)[1])
    line, *shown = re.search(r"```console\n(.*?)```", readme, re.S)[1].splitlines()
    printed = command("run", *line.split()[4:], cwd=tmp_path).stdout
    assert all(row in printed for row in shown)
    assert "preset=auto" in printed


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for target in re.findall(r"\]\(([\w./-]+\.(?:md|png))", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
