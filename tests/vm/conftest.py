"""Fixtures for the tests that `make test-vm` runs. They share one boot of the virtual machine."""

import itertools
import os
import platform
import shlex
import subprocess

import pytest

from harness import ROOT, Trace
from machine import IMAGES, Machine


@pytest.fixture(scope="session")
def machine(tmp_path_factory):
    if platform.machine() != "x86_64":
        pytest.skip("the virtual machine runs this build, which must be for x86-64")
    subprocess.run([ROOT / "scripts/fetch-vm", IMAGES], check=True)
    machine = Machine(tmp_path_factory.mktemp("machine"))
    yield machine
    machine.stop()


@pytest.fixture
def vm(machine, tmp_path):
    """
    vm(SCRIPT) runs busybox's `sh -e` as root, in tmp_path, whose files go there and come back.

    `weft` is on the path. A program of the build folder goes along if the script names it, and
    any other if it is in `files`. There are two CPUs, an account `user`, cgroup2 in its usual
    place and a block device's file system at /disk. perf_event_paranoid starts at Debian's 3.
    """

    def run(script, status=0, **options):
        result = machine.run(script, tmp_path, **options)
        assert status in (None, result.returncode), f"exit {result.returncode}\n{result.stderr}"
        return result

    return run


@pytest.fixture
def record(vm, tmp_path):
    """Replaces the host's fixture, so that a test imported here records on the other kernel."""
    numbers = itertools.count()

    def run(*command, options=(), env=None, **keywords):
        path = tmp_path / f"{next(numbers)}.weft"
        changed = [f"{key}={value}" for key, value in (env or {}).items()
                   if os.environ.get(key) != value]
        words = ["env", *changed, "weft", "record", "-o", path, *options, "--", *command]
        return Trace(path, vm(shlex.join(map(str, words)), **keywords))

    return run


@pytest.fixture
def bpf():
    """The virtual machine always has BPF."""
