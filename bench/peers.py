"""Runs the other tracers, privately: nothing here changes the machine or outlives the run."""

import contextlib
import os
import pwd
import re
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from bench.measure import BenchError, Run, Word, run

DAEMON_START_SECONDS = 10


class Lttng:
    """A session daemon of our own. Get one from `with lttng() as peer`."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self.trace = home / "trace"  # of the latest recording
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(home), "LTTNG_HOME": str(home)}
        # Root's daemon would serve the whole machine, whatever LTTNG_HOME says.
        self.identity: dict[str, Any] = {}
        home.mkdir()
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self.identity = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(home, nobody.pw_uid, nobody.pw_gid)

    def control(self, *words: Word) -> Run:
        return run("lttng", "--no-sessiond", *words, env=self.environment, **self.identity)

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + DAEMON_START_SECONDS
        while True:
            try:
                self.control("list")
                return
            except BenchError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.05)

    def record(self, *command: Word, events: str, preload: str | None = None) -> Run:
        """Records the events that match a glob, with buffers large enough to lose none."""
        shutil.rmtree(self.trace, ignore_errors=True)
        environment = self.environment | ({"LD_PRELOAD": preload} if preload else {})
        self.control("create", "bench", "--output", self.trace)
        try:
            self.control("enable-channel", "-u", "--subbuf-size=8M", "--num-subbuf=16", "large")
            self.control("enable-event", "-u", "--channel=large", events)
            self.control("start")
            result = run(*command, env=environment, **self.identity)
            stop = self.control("stop")
        finally:
            self.control("destroy", "bench")
        if re.search("discarded|lost", stop.output + stop.errors):
            raise BenchError(f"LTTng lost events: {stop.output}{stop.errors}")
        return result

    def trace_bytes(self) -> int:
        return sum(path.stat().st_size for path in self.trace.rglob("*") if path.is_file())


@contextlib.contextmanager
def lttng() -> Iterator[Lttng]:
    peer = Lttng(Path("lttng").resolve())
    daemon = subprocess.Popen(
        ["lttng-sessiond", "--no-kernel", "--quiet"], env=peer.environment, **peer.identity
    )
    try:
        peer.wait_until_ready()
        yield peer
    finally:
        daemon.terminate()
        daemon.wait()
        shutil.rmtree(peer.home)


def with_tracefs(*command: Word) -> list[Word]:
    """The command, in a mount namespace of its own in which tracefs is mounted."""
    script = 'mountpoint -q "$0" || mount -t tracefs nodev "$0" && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, "/sys/kernel/tracing", *command]


def perf_record(*command: Word, options: Sequence[Word], **run_options: Any) -> Run:
    """Records a command into perf.data, with buffers large enough to lose nothing."""
    Path("perf.data").unlink(missing_ok=True)
    result = run(*with_tracefs(
        "perf", "record", "--no-buildid", "--no-buildid-cache", "--no-bpf-event",
        "--mmap-pages=64M", *options, "--", *command,
    ), **run_options)
    if re.search(r"\blost\b", result.errors):
        raise BenchError(f"perf lost events: {result.errors}")
    return result
