"""What kernel events cost the traced program, beside perf on the same tracepoints."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from bench.measure import Word, medians, program, record, run
from bench.peers import perf_record
from bench.table import Row, times_cheaper

SYSTEM_CALLS = ["-e", "raw_syscalls:*"]
SWITCHES = ["-e", "sched:sched_switch/call-graph=dwarf/"]


def added_costs(
    command: Sequence[Word], ours: Sequence[Word], theirs: Sequence[Word], expect: dict[str, int]
) -> tuple[float, float]:
    bare, weft, perf = medians(
        lambda: run(*command).printed,
        lambda: record(*command, options=ours, expect=expect).printed,
        lambda: perf_record(*command, options=theirs).printed,
    )
    return weft - bare, perf - bare


def system_calls(workload: Path) -> Row:
    calls = 400_000
    weft, perf = added_costs([workload, "loop", calls], [], SYSTEM_CALLS,
                             {"syscall.enter": calls, "syscall.exit": calls})
    return times_cheaper("system call entry and exit, added", weft, "perf", perf, "ns", 3)


def ping_pong(workload: Path) -> Row:
    trips = 10_000
    weft, perf = added_costs([workload, "pingpong", trips], [], SYSTEM_CALLS + SWITCHES,
                             {"syscall.exit": 4 * trips, "sched.out": trips})
    return times_cheaper("pipe round trip between two threads, added", weft,
                         "perf with DWARF stacks", perf, "ns", 3)


def rows() -> Iterator[Row]:
    workload = program("syscalls.c")
    yield system_calls(workload)
    yield ping_pong(workload)
