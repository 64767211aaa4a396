"""What it costs to start and finish a recording."""

from collections.abc import Iterator

from bench.measure import medians, record
from bench.table import Row, under


def rows() -> Iterator[Row]:
    [seconds] = medians(lambda: record("true").seconds, repeats=5)
    yield under("`weft record -- true`", seconds, "s", limit=0.3)
