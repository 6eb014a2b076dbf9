"""Draw docs/figures/report.png: the top of the report for simulated claims. Needs `chromium` on PATH."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import sfvjax
from sfvjax.io.simulate import simulate

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "figures" / "report.png"
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --hide-scrollbars --disable-lcd-text --window-size=1120,1500"
)


def main() -> None:
    chromium = shutil.which("chromium") or sys.exit("Install Chromium, and put `chromium` on PATH.")
    claims, gold = simulate()
    result = sfvjax.aggregate(claims, preset="auto")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory() as folder:
        result.write(folder, gold.table)
        page = Path(folder, "report.html")
        paths = [f"--user-data-dir={folder}/profile", f"--screenshot={PICTURE}", page.as_uri()]
        subprocess.run([chromium, *FLAGS.split(), *as_root, *paths], check=True, capture_output=True, timeout=60)
    print(f"Wrote {PICTURE.name}: {PICTURE.stat().st_size // 1000} KB.")


if __name__ == "__main__":
    main()
