"""What the tests of function probes share."""

import platform

import pytest

from harness import program, weft

# Turns the budget off too.
EVERY_CALL = ["--on-full", "block"]

needs_patches = pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 is patched")


def calls_program(*flags, **keywords):
    return program("probes/calls.c", *flags, **keywords)


def probing(*patterns):
    return [word for pattern in patterns for word in ("--probe", pattern)]


def table(trace, *args):
    """The report's rows by function."""
    return {row["name"]: row for row in trace.report(*args)["probes"]}


def counts(trace, *args):
    return {name: row["calls"] for name, row in table(trace, *args).items()}


def places(trace):
    return {place["function"]: place for place in trace.info()["probes"]}


def tree(trace, *args):
    """The lines of `weft dump --tree`, without their times and threads."""
    heading, *lines = weft("dump", "--tree", *args, trace.path).stdout.splitlines()
    return [line[len(heading) + 2:] for line in lines]
