"""A full scan in SQL, beside babeltrace2's reading of an LTTng trace; and the cost of exporting."""

import json
from collections.abc import Iterator

from bench.measure import WEFT, BenchError, info, medians, program, record, run
from bench.table import Row, figure, times_cheaper, under
from bench.topics.scale import babeltrace_nanoseconds

REQUESTS = 200_000
SCAN = "SELECT count(*) AS events, sum(time), sum(tid) FROM events"


def rows() -> Iterator[Row]:
    server = program("server.c")
    record(server, REQUESTS)
    events = info()["events"]
    if json.loads(run(WEFT, "sql", "--json", SCAN).output)[0]["events"] != events:
        raise BenchError("the scan left events out")
    [seconds] = medians(lambda: run(WEFT, "sql", SCAN).seconds)
    yield times_cheaper("`weft sql`, `count` and `sum`, an event", seconds * 1e9 / events,
                        "`babeltrace2 -o dummy`", babeltrace_nanoseconds(server), "ns", at_least=3)

    memory = 0.0
    for name in ("perfetto", "ctf", "paje", "folded", "csv"):
        export = run(WEFT, "export", "--format", name, "-o", name)
        memory = max(memory, export.peak_megabytes)
        yield Row(f"`weft export` to {name}, an event", figure(export.seconds * 1e9 / events, "ns"))
    yield under(f"`weft export` memory, {events:,} events", memory, "MB", limit=100)
