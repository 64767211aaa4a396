#!/usr/bin/python3
"""Turns the pages of docs/ into man pages. Meson runs this as it installs."""

import argparse
import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
LIBRARIES = [
    ("libweft", "events.md", "emit a program's own events into a weft trace"),
    ("libweft-read", "reading.md", "read weft traces"),
]
# What man wants and lowdown does not write.
ROFF_REPAIRS = [
    (r'\.LP\n(.*)\n\.if n \\\n.*\n.*\n.*\n\.IP "" 5n', r".TP\n\1"),  # tagged paragraphs
    (r"\.(S[HS])\n(.*)\n(\.LP\n)?", r".\1 \2\n"),  # headings that whatis can find
    (r"\\f(C|\(C[RBI])", r"\\fB"),  # a font for code that terminals have
    (r"(?<!\\)-", r"\\-"),  # dashes that can be pasted into a shell
]


@dataclass
class Page:
    name: str
    section: int
    summary: str
    body: str  # Markdown, under second-level headings
    aliases: set[str] = field(default_factory=set)


def without_title(markdown: str) -> str:
    return re.sub(r"\A# .*", "## Description", markdown)


def command_page(name: str, sections: dict[str, str]) -> Page:
    """A command's section, followed by the shared sections that it links to."""
    own = sections[f"weft {name}"]
    usage, description = own.strip("\n").split("\n\n", 1)
    linked = re.findall(r"\]\(#(?!weft-)([a-z-]+)\)", own)
    body = f"## Synopsis\n\n{usage}\n\n## Description\n\n{description}\n\n"
    for title, text in sections.items():
        if title.lower().replace(" ", "-") in linked:
            body += f"## {title}\n{text}"
    body += f"## Conventions\n{sections['Conventions']}## See also\n\n**weft**(1)\n"
    summary = " ".join(re.split(r"[.:]\s", description)[0].replace("`", "").split()).rstrip(".")
    return Page(f"weft-{name}", 1, summary[0].lower() + summary[1:], body)


def pages() -> Iterator[Page]:
    reference = (DOCS / "commands.md").read_text()
    sections = dict(re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", reference, re.MULTILINE | re.DOTALL))
    others = ", ".join(f"**{name}**(3)" for name, _, _ in LIBRARIES)
    yield Page("weft", 1, "say why a program was slow or stuck",
               f"{without_title(reference)}\n## See also\n\n{others}\n")
    for title in sections:
        if title.startswith("weft "):
            yield command_page(title.split()[1], sections)
    for name, source, summary in LIBRARIES:
        if (DOCS / source).exists():
            text = (DOCS / source).read_text()
            calls = set(re.findall(r"\b((?:weft|WEFT)_\w+)\(", text))
            body = f"{without_title(text)}\n## See also\n\n**weft**(1)\n"
            yield Page(name, 3, summary, body, calls)


def table_as_list(table: re.Match[str]) -> str:
    """A terminal is too narrow for tables of sentences, so each row becomes a tagged paragraph."""
    heading, _, *rows = (
        [cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
        for line in table[0].splitlines()
    )
    entries = []
    for term, *cells in rows:
        if len(cells) > 1:
            cells = [f"*{label}:* {cell}" for label, cell in zip(heading[1:], cells) if cell]
        entries.append(f"**{term}**\n: {'; '.join(cells)}\n")
    return "\n".join(entries)


def roff(page: Page, lowdown: str, version: str) -> str:
    markdown = f"## Name\n\n{page.name} - {page.summary}\n\n{page.body}"
    markdown = re.sub(r"(^\|.*\n){3,}", table_as_list, markdown, flags=re.MULTILINE)
    markdown = re.sub(r"\[([^]]+)\]\((?:#|[\w-]+\.md)[^)]*\)", r"\1", markdown)
    markdown = re.sub(r"^## (.*)", lambda title: f"# {title[1].upper()}", markdown, flags=re.M)
    text = subprocess.check_output(
        [lowdown, "-Tman", "--out-no-smarty", "--nroff-no-numbered"], input=markdown, text=True
    )
    for pattern, replacement in ROFF_REPAIRS:
        text = re.sub(pattern, replacement, text)
    return f'.TH {page.name.upper()} {page.section} "" "weft {version}"\n{text}'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lowdown")
    parser.add_argument("version")
    parser.add_argument("mandir")
    arguments = parser.parse_args()
    root = Path(os.environ["MESON_INSTALL_DESTDIR_PREFIX"], arguments.mandir)
    for page in pages():
        folder = root / f"man{page.section}"
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"{page.name}.{page.section}"
        path.write_text(roff(page, arguments.lowdown, arguments.version))
        for alias in page.aliases:
            (folder / f"{alias}.{page.section}").write_text(f".so {path.relative_to(root)}\n")


if __name__ == "__main__":
    main()
