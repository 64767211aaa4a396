"""Runs each target of the fuzzer: for FUZZ_SECONDS, or else on a few inputs, the same each time."""

import os
import re
import resource
import subprocess

import pytest
import seeds

from harness import BUILD, ROOT

HERE = ROOT / "tests/fuzz"
TARGETS = os.environ.get("FUZZ_ONLY", "").split() or re.findall(
    r"^TARGET\((\w+)\)", (HERE / "targets.def").read_text(), re.MULTILINE)
SECONDS = os.environ.get("FUZZ_SECONDS")
LIMITS = ["-max_len=16384", "-timeout=30", "-rss_limit_mb=2048", "-malloc_limit_mb=512"]


@pytest.mark.parametrize("target", TARGETS)
def test_target(target, tmp_path):
    """What a long run learns, and each input that failed, is kept in the build folder."""
    corpus = BUILD / "corpus" / target if SECONDS else tmp_path / "corpus"
    failures, scratch = BUILD / "failures", tmp_path / "scratch"
    for folder in corpus, failures, scratch:
        folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(getattr(seeds, target)()):
        (corpus / f"seed-{number}").write_bytes(seed)

    length = [f"-max_total_time={SECONDS}"] if SECONDS else ["-seed=1", "-runs=70"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run = subprocess.run(
        [BUILD / "tests/fuzz/fuzz", *LIMITS, *length, "-verbosity=0", "-print_final_stats=1",
         "-print_funcs=0", f"-artifact_prefix={failures}/{target}-", corpus],
        env=os.environ | {"FUZZ_TARGET": target, "FUZZ_SCRATCH": str(scratch),
                          "ASAN_OPTIONS": "quarantine_size_mb=16:malloc_context_size=8",
                          "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1"},
        capture_output=True, text=True, errors="replace")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if run.returncode:
        pytest.fail(run.stderr[-20_000:], pytrace=False)

    inputs = int(re.search(r"number_of_executed_units: (\d+)", run.stderr)[1])
    used = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"{target}: {inputs:,} inputs in {used:.0f} s of CPU time")
