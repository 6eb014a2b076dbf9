"""Explain one slot of a finished run: `python -m sfvjax.explain FOLDER ENTITY [SLOT]`."""

import argparse
import sys
from pathlib import Path

import polars as pl

from sfvjax._util.wording import escape_unwritable_output, printable
from sfvjax.errors import SfvjaxError
from sfvjax.io.tables.context import CONTEXT_FILE
from sfvjax.report.explanation import explain


def main() -> None:
    parser = argparse.ArgumentParser("python -m sfvjax.explain", description="Explain one slot of a finished run.")
    parser.add_argument("folder", type=Path, help="the run's output folder")
    parser.add_argument("entity")
    parser.add_argument("slot", nargs="?", help="may be left out if the entity has only one")
    given = parser.parse_args()
    escape_unwritable_output()
    try:
        values = pl.scan_parquet(given.folder.expanduser() / "values.parquet", glob=False)
        claims = pl.scan_parquet(given.folder.expanduser() / "claims.parquet", glob=False)
        context = given.folder.expanduser() / CONTEXT_FILE
        facts = pl.scan_parquet(context, glob=False) if context.exists() else None
        print(printable(explain(values, claims, facts, given.entity, given.slot)))
    except SfvjaxError as error:
        sys.exit(printable(f"Error: {error}"))
    except (OSError, pl.exceptions.PolarsError) as error:
        sys.exit(f"Error: {given.folder} does not hold a run's results ({error}). Name the folder that a run wrote.")


if __name__ == "__main__":
    main()
