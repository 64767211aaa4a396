import itertools
import os

import pytest

from harness import BUILD, Trace, make, weft


@pytest.fixture
def record(tmp_path):
    """record(CMD..., options=[...]) records the command in a scratch folder and gives its Trace."""
    numbers = itertools.count()

    def run(*command, options=(), **keywords):
        path = tmp_path / f"{next(numbers)}.weft"
        keywords.setdefault("cwd", tmp_path)
        return Trace(path, weft("record", "-o", path, *options, "--", *command, **keywords))

    return run


@pytest.fixture(scope="session")
def bpf(tmp_path_factory):
    """Skips a test that needs the kernel source where BPF is refused. In CI that is a failure."""
    path = tmp_path_factory.mktemp("bpf") / "true.weft"
    run = weft("record", "-o", path, "--", "true")
    if not Trace(path).info()["counts"].get("syscall.enter"):
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"needs BPF: {run.stderr.strip()}")


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The prefix of an installed tree."""
    prefix = tmp_path_factory.mktemp("installed")
    make("install", f"BUILD={BUILD}", f"PREFIX={prefix}")
    return prefix


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter:
        passed, failed, errors, skipped = (
            len(reporter.stats.get(kind, [])) for kind in ("passed", "failed", "error", "skipped")
        )
        reporter.write_line(f"{passed} passed, {failed + errors} failed, {skipped} skipped")
