"""Draw docs/figures/report.png: two views of the report for simulated claims. Needs `chromium` on PATH."""

import tempfile
from pathlib import Path

from common import FIGURES, browser_page

import sfvjax
from sfvjax.io.simulate import simulate

VIEWS = ("summary", "review")
WIDTH, HEIGHT = 720, 760


def main() -> None:
    claims, gold = simulate(teams=4)
    with tempfile.TemporaryDirectory() as folder, browser_page(len(VIEWS) * WIDTH, HEIGHT) as page:
        sfvjax.aggregate(claims).write(folder, gold.table, title="Simulated claims")
        frames = (
            f'<iframe src="report.html#{view}" width={WIDTH} height={HEIGHT} scrolling=no></iframe>' for view in VIEWS
        )
        side_by_side = Path(folder, "views.html")
        side_by_side.write_text("<style>body{margin:0;display:flex}iframe{border:0}</style>" + "".join(frames))
        page.goto(side_by_side.as_uri())
        page.screenshot(path=FIGURES / "report.png")


if __name__ == "__main__":
    main()
