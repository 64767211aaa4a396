"""Data flows one way through the folders of src/, and so do includes."""

import re

import pytest

from harness import ROOT

# Each layer may use those listed, and whatever they may use.
USES = {
    "base": [],
    "wire": [],
    "guest": ["wire"],
    "bpf": ["wire"],
    "trace": ["base"],
    "stack": ["base"],
    "probe": ["stack", "wire"],
    "record": ["wire", "trace", "stack", "probe"],
    "import": ["trace"],
    "model": ["trace"],
    "diagnose": ["model"],
    "export": ["sql"],
    "view": ["diagnose"],
    "sql": ["diagnose"],
    "cli": ["record", "import", "export", "view", "sql"],
}
INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"]+)"', re.MULTILINE)
SOURCE = ROOT / "src"


def reachable(layer):
    return {layer}.union(*map(reachable, USES[layer]))


def includes(folder):
    """Pairs of a file in the folder and a file of src/ that it includes."""
    for path in folder.rglob("*"):
        if path.suffix in (".c", ".h", ".def", ".S"):
            for name in INCLUDE.findall(path.read_text()):
                for target in ((path.parent / name).resolve(), SOURCE / name):
                    if target.exists() and target.is_relative_to(SOURCE):
                        yield path.relative_to(ROOT), target.relative_to(SOURCE)


@pytest.mark.parametrize("layer", sorted(path.name for path in SOURCE.iterdir() if path.is_dir()))
def test_a_layer_includes_only_those_below_it(layer):
    assert layer in USES, "a new folder needs a row in USES, and in docs/architecture.md"
    upward = [
        f"{path} includes {target}"
        for path, target in includes(SOURCE / layer)
        if target.parts[0] not in reachable(layer)
    ]
    assert not upward


def test_public_headers_include_nothing_private():
    assert not list(includes(ROOT / "include"))
