"""How fast foreign traces are imported, beside babeltrace2's reading of an LTTng trace."""

import itertools
import random
import struct
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.measure import WEFT, BenchError, info, medians, program, run
from bench.table import Row, times_cheaper, under
from bench.topics.scale import babeltrace_nanoseconds

BLOCKS = 200
ROUNDS = 2500  # in a block; each is a switch, a system call's entry and exit, and a wake-up
RECORDS = BLOCKS * ROUNDS * 4
BLOCK_SIZE = 200_000
BLOCK_TICKS = 10**7
INPUT = Path("input")


def rounds() -> Iterator[tuple[list[int], int, int]]:
    """Four uneven times within a block, and the threads that are switched out and in."""
    chance = random.Random(1)
    times = itertools.accumulate(chance.randint(1, 999) for _ in itertools.count())
    running = 1
    for _ in range(ROUNDS):
        previous, running = running, chance.randint(1, 50)
        yield list(itertools.islice(times, 4)), previous, running


def write_kdebug() -> None:
    with INPUT.open("wb") as file:
        file.write(struct.pack("<II12xIQ256x", 0x55AA0200, 0, 1, 10**9))
        plan = list(rounds())
        for block in range(BLOCKS):
            for times, out, new in plan:
                for time, (tid, debugid, first, second) in zip(times, [
                    (out, 0x01400000, 0, new), (new, 0x040C000D, 3, 0), (new, 0x040C000E, 0, 64),
                    (new, 0x01400018, out, 31),
                ]):
                    file.write(struct.pack("<3Q16xQI12x", block * BLOCK_TICKS + time, first, second,
                                           tid, debugid))


def kernel_events(frame: Callable[[int, int, bytes], bytes]) -> bytes:
    return b"".join(
        frame(7, times[0], struct.pack("<3I", out, new, 1))
        + frame(1, times[1], struct.pack("<BI", 3, 0x8048100)) + frame(2, times[2], b"")
        + frame(10, times[3], struct.pack("<BII", 6, out, 1))
        for times, out, new in rounds())


def write_blocks(path: Path, blocks: Iterator[bytes]) -> None:
    with path.open("wb") as file:
        file.writelines(block.ljust(BLOCK_SIZE, b"\0") for block in blocks)


def write_ltt() -> None:
    def frame(number: int, time: int, payload: bytes) -> bytes:
        return struct.pack("<BI", number, time) + payload + struct.pack("<H", len(payload) + 7)

    start = frame(0, 0, struct.pack("<4I2BI2q3B", 0xD6B7ED, 1, 0, 1, 2, 3, BLOCK_SIZE, -1, -1,
                                    0, 1, 0))
    events = kernel_events(frame)
    write_blocks(INPUT, (
        frame(17, 0, struct.pack("<4I", 1 + block, 0, 0, block)) + start * (block == 0) + events
        + frame(18, 0, struct.pack("<3I", 2 + block, 0, BLOCK_TICKS))
        for block in range(BLOCKS)))


def write_lttv() -> None:
    def frame(number: int, time: int, payload: bytes) -> bytes:
        return struct.pack("<HI", number, time) + payload

    events = kernel_events(frame)
    for folder in ("info", "cpu"):
        (INPUT / folder).mkdir(parents=True)
    (INPUT / "info/system.xml").write_text(f'<system ltt_block_size="{BLOCK_SIZE}"></system>')
    write_blocks(INPUT / "cpu/0", (
        frame(17, 0, struct.pack("<IIQI", 1 + block, 0, 0, block)) + events
        + frame(18, 0, struct.pack("<IIQI", 2 + block, 0, BLOCK_TICKS, block))
        for block in range(BLOCKS)))


def write_paradyn() -> None:
    with INPUT.open("wb") as file:
        for i in range(RECORDS):
            file.write(struct.pack(">iqqhh4xIf", 0, 10**14 + 7 * i, 3 * i, 2, 8, i % 50, i / 7))


def rows() -> Iterator[Row]:
    theirs = babeltrace_nanoseconds(program("server.c"))
    memory = 0.0
    for name, write in [("kdebug", write_kdebug), ("ltt", write_ltt), ("paradyn", write_paradyn),
                        ("lttv", write_lttv)]:
        INPUT.unlink(missing_ok=True)
        write()
        memory = max(memory, run(WEFT, "import", INPUT).peak_megabytes)
        if info()["events"] < 2 * RECORDS:
            raise BenchError(f"the {name} importer left events out")
        [seconds] = medians(lambda: run(WEFT, "import", INPUT).seconds)
        yield times_cheaper(f"`weft import`, a {name} record", seconds * 1e9 / RECORDS,
                            "`babeltrace2 -o dummy`", theirs, "ns", at_least=1)
    yield under(f"`weft import` memory, {RECORDS:,} records", memory, "MB", limit=200)
