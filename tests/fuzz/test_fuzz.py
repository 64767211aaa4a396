"""Runs each target of the fuzzer: on a few inputs, the same each time, then for FUZZ_SECONDS."""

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
SECONDS = int(os.environ.get("FUZZ_SECONDS") or 0)
FAILURES = BUILD / "failures"
LIMITS = ["-max_len=16384", "-timeout=30", "-rss_limit_mb=2048", "-malloc_limit_mb=512"]


def fuzz(target, corpus, scratch, *length):
    """Gives the count of inputs, and the CPU time that they took."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run = subprocess.run(
        [BUILD / "tests/fuzz/fuzz", *LIMITS, *length, "-verbosity=0", "-print_final_stats=1",
         "-print_funcs=0", f"-artifact_prefix={FAILURES}/{target}-", corpus],
        env=os.environ | {"FUZZ_TARGET": target, "FUZZ_SCRATCH": str(scratch),
                          "ASAN_OPTIONS": "quarantine_size_mb=16:malloc_context_size=8",
                          "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1"},
        capture_output=True, text=True, errors="replace")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if run.returncode:
        pytest.fail(run.stderr[-20_000:], pytrace=False)
    return (int(re.search(r"number_of_executed_units: (\d+)", run.stderr)[1]),
            after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


@pytest.mark.parametrize("target", TARGETS)
def test_target(target, tmp_path):
    """What a long run learns, and each input that failed, is kept in the build folder."""
    corpus = BUILD / "corpus" / target if SECONDS else tmp_path / "corpus"
    scratch = tmp_path / "scratch"
    for folder in corpus, FAILURES, scratch:
        folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(getattr(seeds, target)()):
        (corpus / f"seed-{number}").write_bytes(seed)

    inputs, used = fuzz(target, corpus, scratch, "-seed=1", "-runs=70")
    # libFuzzer counts wall time, of which a busy machine gives it little.
    while used < SECONDS:
        more = fuzz(target, corpus, scratch, f"-max_total_time={SECONDS - int(used) + 10}")
        inputs, used = inputs + more[0], used + more[1]
    print(f"{target}: {inputs:,} inputs in {used:.0f} s of CPU time")
