"""What the wrappers add to an uncontended lock and unlock, beside LTTng's pthread wrapper."""

from collections.abc import Iterator

from bench.measure import medians, program, record, run
from bench.peers import lttng
from bench.table import Row, times_cheaper

PAIRS = 5_000_000
PEER_PAIRS = 1_000_000
PEER = "LTTng's pthread wrapper"


def rows() -> Iterator[Row]:
    workload = program("locks.c")
    with lttng() as peer:
        bare, waits, every, theirs = medians(
            lambda: run(workload, PAIRS).printed,
            lambda: record(workload, PAIRS, expect={"sync.tally": 1}).printed,
            lambda: record(workload, PAIRS, options=["--sync", "all"],
                           expect={"sync.call": 2 * PAIRS}).printed,
            lambda: peer.record(workload, PEER_PAIRS, events="lttng_ust_pthread:*",
                                preload="liblttng-ust-pthread-wrapper.so.1").printed,
        )
    work = "uncontended lock and unlock, added"
    yield times_cheaper(work, waits - bare, PEER, theirs - bare, "ns", at_least=30)
    yield times_cheaper(f"{work}, `--sync all`", every - bare, PEER, theirs - bare, "ns",
                        at_least=8)
