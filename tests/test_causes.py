"""Each program of tests/programs/causes has one planted cause, which must come first."""

import functools
import re
import shlex

import pytest

from access import record_at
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


def steady_mistake(source, record):
    """Other work on the machine can make one run really slow for another reason. A wrong answer is
    forgiven only if the next two runs give the right one."""
    def attempt():
        trace = record(program(f"causes/{source.name}"), options=options(source))
        return trace.report()["findings"]

    wrong = mistake(source, attempt())
    return wrong and (mistake(source, attempt()) or mistake(source, attempt()))


def named(*prefixes):
    sources = [source for source in SOURCES if source.name.startswith(prefixes)]
    return pytest.mark.parametrize("source", sources, ids=lambda source: source.stem)


@named("")
def test_the_planted_cause_comes_first(source, bpf, record):
    assert steady_mistake(source, record) is None


def test_with_perf_events_alone_five_causes_in_six_come_first(tmp_path):
    mistakes = {}
    for source in SOURCES:
        binary = program(f"causes/{source.name}")
        trace = record_at("perf", tmp_path, binary, options=options(source))
        if wrong := mistake(source, trace.report()["findings"]):
            mistakes[source.stem] = wrong
    assert len(mistakes) <= len(SOURCES) / 6, mistakes


@named("lock", "deadlock", "hang", "server_lock", "healthy", "barrier_sleeping")
def test_waits_are_explained_with_no_access(source, tmp_path):
    assert steady_mistake(source, functools.partial(record_at, "none", tmp_path)) is None


@named("barrier_fixed", "barrier_rotating")
def test_a_straggler_that_computes_is_placed_coarsely_with_no_access(source, tmp_path):
    binary = program(f"causes/{source.name}")
    coarse = record_at("none", tmp_path, binary).report()
    assert coarse["findings"][0]["class"] == "barrier"
    assert any("coarse" in caveat for caveat in coarse["caveats"])

    def with_ptrace(*command, options):
        return record_at("none", tmp_path, *command, options=[*options, "--ptrace"])

    assert steady_mistake(source, with_ptrace) is None


@pytest.mark.slow
@named("cpu", "io", "memory", "phases", "runqueue", "server_event", "sleep", "syscall")
def test_the_other_causes_raise_no_false_alarm_with_no_access(source, tmp_path):
    trace = record_at("none", tmp_path, program(f"causes/{source.name}"), options=options(source))
    planted = {kind for cause in facts(source, "Cause") for kind, _ in accepted(cause)}
    assert trace.report()["findings"][0]["class"] in {*planted, "cpu"}
