"""Each program of tests/programs/causes has one planted cause, which must come first."""

import re
import shlex

import pytest

from harness import PROGRAMS, program

SOURCES = sorted(path for path in (PROGRAMS / "causes").iterdir() if path.suffix in (".c", ".cc"))


def facts(source, key):
    return re.findall(rf"^ \* {key}: (.*)$", source.read_text(), re.MULTILINE)


def options(source):
    return shlex.split(" ".join(facts(source, "Record")))


def accepted(cause):
    """The pairs of class and function that "CLASS in A or B" or "A in F or B in G" allows."""
    pairs, kind = set(), None
    for choice in cause.split(" or "):
        kind, function = choice.split(" in ") if " in " in choice else (kind, choice)
        pairs.add((kind, function))
    return pairs


def mistake(source, findings):
    """What is wrong with the findings, or None."""
    causes = facts(source, "Cause")
    told = [(each["class"], each["function"], round(each["share"], 2)) for each in findings]
    if causes == ["none"]:
        # Healthy work still takes CPU time, and saying where is no alarm.
        return f"false alarm: {told}" if any(each[0] != "cpu" for each in told) else None
    leading = findings[: len(causes)]
    for cause in causes:
        if not accepted(cause) & {(each["class"], each["function"]) for each in leading}:
            return f"not {cause}: {told}"
    for resource in facts(source, "Resource"):
        if not any(resource in each["resource"] for each in leading):
            return f"not on {resource}: {[each['resource'] for each in leading]}"
    return None


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.stem)
def test_the_planted_cause_comes_first(source, bpf, record):
    report = record(program(f"causes/{source.name}"), options=options(source)).report()
    assert mistake(source, report["findings"]) is None
