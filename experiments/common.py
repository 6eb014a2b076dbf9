"""What the experiments share: finding the data, timing, a browser, and printing Markdown tables."""

import os
import shutil
import sys
import time
from contextlib import contextmanager
from pathlib import Path

FIGURES = Path(__file__).resolve().parent.parent / "docs" / "figures"


def data(*parts):
    if not os.environ.get("SFVJAX_DATA"):
        sys.exit("Set SFVJAX_DATA to the folder of real data sets. docs/development.md has its layout.")
    return Path(os.environ["SFVJAX_DATA"]).joinpath(*parts)


def timed(function, repeats=5):
    """The shortest time of several calls, and the result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


@contextmanager
def browser_page(width=1120, height=800):
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or sys.exit("Install Chromium, and put `chromium` on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium).new_page(viewport={"width": width, "height": height})


def markdown(header, rows):
    def cell(value):
        return (
            ""
            if value is None
            else f"{value:.3f}".replace("0.", ".", int(abs(value) < 1))
            if isinstance(value, float)
            else str(value)
        )

    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(cell, row)) + " |", flush=True)
    print()


def main(*parts):
    """Run the parts named on the command line, or all of them."""
    by_name = {part.__name__: part for part in parts}
    if unknown := set(sys.argv[1:]) - set(by_name):
        sys.exit(f"There is no part {unknown.pop()!r}. Choose from {', '.join(by_name)}.")
    for name in sys.argv[1:] or by_name:
        print(f"## {name}\n")
        by_name[name]()
