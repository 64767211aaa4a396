"""How soon the page of a million events opens, how it pans, and what a far larger trace costs."""

import shutil
import statistics
from collections.abc import Iterator
from pathlib import Path

from bench.measure import PROGRAMS, WEFT, BenchError, info, program, record, run
from bench.table import Row, figure, under

EVENTS = 1_000_000
LARGER = 20
TRIAL_REQUESTS = 20_000


def in_browser() -> tuple[float, float]:
    """The seconds that the page takes to open, and the milliseconds of a frame."""
    chromium = shutil.which("chromium")
    if not chromium:
        raise BenchError("chromium is not installed")
    runs = [run("node", PROGRAMS / "open_page.js", chromium, "page.html").output.split()
            for _ in range(3)]
    opening, frame = (statistics.median(map(float, figures)) for figures in zip(*runs))
    return opening / 1000, frame


def rows() -> Iterator[Row]:
    server = program("server.c")
    record(server, TRIAL_REQUESTS)
    requests = TRIAL_REQUESTS * EVENTS // info()["events"]
    for scale in 1.05, LARGER:
        record(server, round(requests * scale))
        name = f"{info()['events'] / 1e6:.1f} million events"
        view = run(WEFT, "view", "-o", "page.html")
        more = view.peak_megabytes - run(WEFT, "report").peak_megabytes
        yield Row(f"`weft view`, {name}", figure(view.seconds, "s"))
        yield under(f"its memory beyond `weft report`'s, {name}", more, "MB", limit=400)
        yield under(f"the page, {name}", Path("page.html").stat().st_size / 1e6, "MB", limit=30)
        opening, frame = in_browser()
        if scale == LARGER:
            yield Row(f"opening the page, {name}", figure(opening, "s"))
        else:
            yield under(f"opening the page, {name}", opening, "s", limit=2)
        yield under(f"a frame while panning, {name}", frame, "ms", limit=34)
