"""Cuts a document into passages that know their lines."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

MAX_CHARS = 2000
# A heading starts a new passage only after this much text, so that an outline is not cut into crumbs.
MIN_CHARS = 400

_HEADING = re.compile(r"#{1,6} +\S")


class Chunk(NamedTuple):
    first: int
    last: int
    heading: str
    text: str


def split(text: str, *, headings: bool = False) -> Iterator[Chunk]:
    """Passages of at most `MAX_CHARS`, cut between paragraphs where possible, else between lines or words."""
    held: list[tuple[int, str]] = []
    size, heading, section, fenced = 0, "", "", False
    for paragraph in _paragraphs(text):
        length = sum(len(line) + 1 for _, line in paragraph)
        is_heading = headings and not fenced and _HEADING.match(paragraph[0][1])
        if held and (size + length > MAX_CHARS + 1 or (is_heading and size >= MIN_CHARS)):
            yield from _chunk(held, heading)
            held, size = [], 0
        if not held:
            heading = "" if is_heading else section
        if is_heading:
            section = paragraph[0][1].strip("# ")[:200]
        if headings:
            fenced ^= sum(line.startswith("```") for _, line in paragraph) % 2 == 1
        held += paragraph
        size += length
    yield from _chunk(held, heading)


def _chunk(lines: list[tuple[int, str]], heading: str) -> Iterator[Chunk]:
    filled = [position for position, (_, line) in enumerate(lines) if line]
    if filled:
        lines = lines[filled[0] : filled[-1] + 1]
        yield Chunk(lines[0][0], lines[-1][0], heading, "\n".join(line for _, line in lines))


def _paragraphs(text: str) -> Iterator[list[tuple[int, str]]]:
    """Numbered lines up to and including a blank one, each group small enough to be a passage."""
    held: list[tuple[int, str]] = []
    size = 0
    for number, line in enumerate(text.split("\n"), 1):
        line = line.rstrip()
        if not line and not held:
            continue
        for piece in _pieces(line):
            if held and size + len(piece) > MAX_CHARS:
                yield held
                held, size = [], 0
            held.append((number, piece))
            size += len(piece) + 1
        if not line:
            yield held
            held, size = [], 0
    if held:
        yield held


def _pieces(line: str) -> Iterator[str]:
    start = 0
    while len(line) - start > MAX_CHARS:
        low, high = start + MAX_CHARS // 2, start + MAX_CHARS
        sentence = max(line.rfind(stop, low, high) for stop in (". ", "。", "। "))
        end = sentence + 1 or line.rfind(" ", low, high) + 1 or high
        yield line[start:end]
        start = end
    yield line[start:]
