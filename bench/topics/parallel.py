"""Merge and report on a job of 1,000 ranks, each on a host with a wrong clock; and MPI's cost."""

import json
from collections.abc import Iterator
from pathlib import Path

from bench.measure import BUILD, PROGRAMS, WEFT, BenchError, Run, Word, info, medians, run
from bench.table import Row, times_dearer, under

RANKS = 1000
ROUNDS = 1000
GENERATE = BUILD / "tests/unit/generate_job"
OFFSET, DRIFT = 5_000_000_000, 50  # nanoseconds and ppm, at most
MESSAGES = 100_000
MPIRUN = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh",
          "mpirun", "--allow-run-as-root", "--mca", "plm", "isolated",
          "--mca", "pml", "ob1", "--mca", "btl", "self", "--bind-to", "none", "-n", "1"]


def limited(*words: Word) -> Run:
    return run("prlimit", "--nofile=1024", WEFT, *words)


def analyse(ranks: int) -> tuple[int, Run, Run]:
    Path(folder := f"{ranks}-ranks").mkdir()
    run(GENERATE, "halo", folder, ranks, ROUNDS, OFFSET, DRIFT, 0)
    merge, report = limited("merge", "-o", "all.weft", folder), limited("report", "--json", folder)
    first = json.loads(report.output)["findings"][0]
    if (first.get("rank"), first["function"]) != (ranks // 2, "refine_mesh"):
        raise BenchError(f"the report missed the slow rank: {first['summary']}")
    return info("all.weft")["events"], merge, report


def scaling() -> Iterator[Row]:
    run("ninja", "-C", BUILD, GENERATE.relative_to(BUILD))
    few_events, *few = analyse(RANKS // 10)
    events, *many = analyse(RANKS)
    for name, small, large in zip(("merge", "report"), few, many):
        yield times_dearer(f"`weft {name}` of 1,000 ranks, an event",
                           large.cpu_seconds * 1e9 / events, "of 100 ranks",
                           small.cpu_seconds * 1e9 / few_events, "ns", at_most=2)
        yield under(f"its memory, for {events / 1e6:.0f} million events", large.peak_megabytes,
                    "MB", limit=1000)


def recording() -> Iterator[Row]:
    run("mpicc", "-O2", "-g", PROGRAMS / "mpi_loop.c", "-o", "mpi_loop")
    traced, untraced = medians(
        lambda: run(*MPIRUN, WEFT, "record", "-o", "job/", "--", "./mpi_loop", MESSAGES).printed,
        lambda: run(*MPIRUN, "./mpi_loop", MESSAGES).printed,
    )
    if info("job")["lost"]:
        raise BenchError("weft lost events of mpi_loop")
    yield times_dearer("`MPI_Sendrecv` to oneself", traced, "untraced", untraced, "ns",
                       at_most=None)


def rows() -> Iterator[Row]:
    yield from scaling()
    yield from recording()
