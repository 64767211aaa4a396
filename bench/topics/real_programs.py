"""What the default recording adds to whole runs of programs that people use."""

import random
import string
from collections.abc import Iterator
from pathlib import Path

from bench.measure import medians, record, run
from bench.table import Row, times_dearer

COMMANDS = [["pigz", "-p", "4", "-c"], ["xz", "-T", "2", "-1", "-c"], ["sort", "--parallel=2"]]
LEAST_SECONDS = 3
INPUT = Path("input.txt")


def make_text() -> bytes:
    """About 10 MB of lines of made-up words, a few of them common, as in prose."""
    chance = random.Random(1)
    letters = string.ascii_lowercase
    words = ["".join(chance.choices(letters, k=chance.randint(2, 10))) for _ in range(20_000)]
    chosen = chance.choices(words, [1 / rank for rank in range(1, len(words) + 1)], k=1_500_000)
    return "".join(" ".join(chosen[at:at + 8]) + "\n" for at in range(0, len(chosen), 8)).encode()


def grow_input(command: list[str], text: bytes) -> None:
    """Makes the input so long that the command needs a little more than LEAST_SECONDS."""
    size = len(text) // 4
    while True:
        INPUT.write_bytes((text * (size // len(text) + 1))[:size])
        run("sync", INPUT)
        seconds = run(*command, discard=True).seconds
        if seconds >= 1.05 * LEAST_SECONDS:
            return
        size = int(size * 1.2 * LEAST_SECONDS / seconds)


def rows() -> Iterator[Row]:
    text = make_text()
    for words in COMMANDS:
        command = [*words, str(INPUT)]
        grow_input(command, text)
        traced, untraced = medians(
            lambda: record(*command, discard=True, expect={"syscall.enter": 1}).seconds,
            lambda: run(*command, discard=True).seconds,
        )
        work = f"`{' '.join(words)}`, start and finish included"
        yield times_dearer(work, traced, "untraced", untraced, "s", at_most=1.10)
