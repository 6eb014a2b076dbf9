"""preset=auto as users run it: the whole command's start-up and growth, one request, and the report."""

import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from common import browser_page, data, main, markdown, timed

REQUESTS = 200
TURNS = 20  # The two take turns, so that a slow spell of the machine falls on both.


def seconds(*arguments, repeats=2):
    call = partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)
    return timed(call, repeats)[0]


def fuse(path, repeats=2):
    times = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as out:
            times.append(seconds("-m", "sfvjax.run", "preset=auto", f"data.path={path}", f"out={out}", repeats=1))
    return min(times)


def start():
    ours, imports = fuse(data("kbp/2013/runs")), seconds("-c", "import hydra, jax, optax, polars")
    markdown(("KBP 2013, s", "Importing the dependencies, s"), [(f"{ours:.1f}", f"{imports:.1f}")])


def write_claims(count, path):
    """Ten of fifty sources to a slot, and five slots to an entity."""
    rng = np.random.default_rng(0)
    slot, seat = np.divmod(np.arange(count), 10)
    source = seat + 10 * rng.integers(0, 5, count)
    wrong = rng.integers(1, 7, count) * (rng.random(count) > 0.3 + source / 90)
    keys = pl.DataFrame({"source": source, "entity": slot // 5, "slot": slot % 5, "value": (7 * slot + wrong) % 99_991})
    keys.select(pl.format("n{}", name).alias(name) for name in keys.columns).with_columns(
        confidence=rng.beta(2 + (wrong == 0), 2)
    ).write_parquet(path)


def growth():
    rows = []
    for count in (1_000_000, 10_000_000):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "claims.parquet")
            write_claims(count, path)
            ours, peak = fuse(path), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
            mean = f"pl.read_parquet({str(path)!r}).group_by('entity', 'slot', 'value').agg(pl.mean('confidence'))"
            plain = seconds("-c", f"import polars as pl; {mean}.write_csv({str(path) + '.csv'!r})")
        rows.append((f"{count:,}", f"{ours:.1f}", f"{peak:.1f}", f"{plain:.1f}"))
    markdown(("Claims", "sfvjax, s", "Peak GiB", "A Polars average, s"), rows)


def dask():
    """Thirty million claims on two workers. The memory is the most that all the processes held at one time."""
    import psutil

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "claims.parquet")
        write_claims(30_000_000, path)
        settings = "preset=auto", "engine=dask", f"data.path={path}", f"out={folder}/out"
        began, peak = time.perf_counter(), 0
        run = psutil.Popen([sys.executable, "-m", "sfvjax.run", *settings], stdout=subprocess.DEVNULL)
        while run.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(process.memory_info().rss for process in (run, *run.children(recursive=True))))
            time.sleep(0.2)
        assert run.returncode == 0
        row = "30,000,000", f"{time.perf_counter() - began:.0f}", f"{peak / 2**30:.1f}"
    markdown(("Claims", "Dask, s", "Peak GiB"), [row])


def serving():
    """A request has the claims about one entity, as a list of dicts."""
    import sfvjax  # Only here, since a child's peak memory in `growth` would count this process's too.

    claims = pl.read_csv(data("tables/triviaqa_llm/claims.csv"))
    model = sfvjax.aggregate(claims, preset="auto").model
    requests = [part.to_dicts() for part in claims.partition_by("entity")[:REQUESTS]]

    def average(rows):
        return pl.DataFrame(rows).group_by("entity", "slot", "value").agg(pl.mean("confidence"))

    def both():
        calls = (lambda: [model.apply(rows).values for rows in requests], lambda: list(map(average, requests)))
        return [timed(call, repeats=1)[0] for call in calls]

    ours, plain = np.min([both() for _ in range(TURNS)], axis=0)
    milliseconds = [f"{1000 * total / REQUESTS:.2f}" for total in (ours, plain)]
    markdown(("sfvjax, ms", "A Polars average, ms", "Ratio"), [(*milliseconds, round(ours / plain))])


def report():
    """Each time runs until the next picture is drawn. The first search also builds the index."""
    import sfvjax

    def drawn(page, action):
        seconds, _ = timed(lambda: (action(), page.evaluate("new Promise(requestAnimationFrame)")), repeats=1)
        return f"{seconds:.2f}"

    rows = []
    with tempfile.TemporaryDirectory() as folder, browser_page() as page:
        write_claims(100_000, simulated := Path(folder, "claims.parquet"))
        for name, claims in (("triviaqa_llm", data("tables/triviaqa_llm/claims.csv")), ("Simulated", simulated)):
            result, file = sfvjax.aggregate(claims), Path(folder, name, "report.html")
            result.write(file.parent)
            searches = (partial(page.fill, "#search", source) for source in result.sources["source"][:2])
            times = [drawn(page, action) for action in (partial(page.goto, file.as_uri()), *searches)]
            rows.append((name, f"{len(result.claims):,}", f"{file.stat().st_size / 1e6:.1f}", *times))
    markdown(("Set", "Claims", "MB", "Opening, s", "The first search, s", "A further one, s"), rows)


if __name__ == "__main__":
    main(start, growth, dask, serving, report)
