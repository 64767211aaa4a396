"""Each program of tests/programs/causes has one planted cause, which must come first."""

import re
import shlex

import pytest

from harness import PROGRAMS, program

SOURCES = sorted(path for path in (PROGRAMS / "causes").iterdir() if path.suffix in (".c", ".cc"))


def header(source, key):
    found = re.search(rf"^\W*{key}: (.*)$", source.read_text(), re.MULTILINE)
    return found[1].strip() if found else ""


def mistake(source, findings):
    """What is wrong with the findings, or None."""
    cause = header(source, "Cause")
    told = [(each["class"], each["function"], round(each["share"], 2)) for each in findings]
    if cause == "none":
        # Healthy work still takes CPU time, and saying where is no alarm.
        alarms = [each for each in told if each[0] != "cpu"]
        return f"false alarm: {told}" if alarms else None
    kind, _, function = cause.partition(" in ")
    if not told or told[0][:2] != (kind, function):
        return f"not {cause}: {told}"
    if header(source, "Resource") not in findings[0]["resource"]:
        return f"not on {header(source, 'Resource')}: {findings[0]['resource']}"
    return None


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.stem)
def test_the_planted_cause_comes_first(source, bpf, record):
    options = shlex.split(header(source, "Record"))
    report = record(program(f"causes/{source.name}"), options=options).report()
    assert mistake(source, report["findings"]) is None
