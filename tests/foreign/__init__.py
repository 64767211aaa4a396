"""Writes other systems' traces byte by byte, following the descriptions of their formats."""

import pytest

from harness import ROOT, Trace, weft


def imported(folder, *arguments):
    """Runs `weft import`, and gives the trace."""
    path = folder / "imported.weft"
    return Trace(path, weft("import", *arguments, "-o", path))


def import_bytes(folder, data, *options, name="input"):
    (folder / name).write_bytes(data)
    return imported(folder, folder / name, *options)


def rows(events, *keys):
    """Tuples of the events' own keys, or else of their fields."""
    return [tuple(e[key] if key in e else e["fields"][key] for key in keys) for e in events]


def fields(events):
    return [event["fields"] for event in events]


def sample(name):
    """A published trace. These may not be redistributed, so they are kept beside the checkout."""
    path = ROOT.parent / "shared/samples" / name
    if not path.exists():
        pytest.skip(f"the published sample {name} is not beside the checkout")
    return path
