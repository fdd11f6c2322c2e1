"""Turns a download into text, and hands it out in parts."""

from __future__ import annotations

import re
from itertools import pairwise

from agent_core import Session, ToolError, ToolResult, attach, in_thread, media_type_of

from . import WEBFETCH_PAGE_CHARS
from .fetch import Download, download, parse_url

MAX_PAGE_CHARS = 95_000  # the loop shortens a result of more than 100,000
MAX_TEXT_CHARS = 5_000_000
PAGES_KEPT = 4

_FENCE = re.compile(r"^ *(`{3,})", re.MULTILINE)


async def read_page(session: Session, address: str, prompt: str, offset: int) -> ToolResult:
    url = parse_url(address)
    # Later parts come from the same copy, so that offsets hold even if the page changes.
    kept: dict[str, tuple[str, str]] = session.state.setdefault("web", {})
    if offset <= 0 or str(url) not in kept:
        got = await download(session, url)
        kind = media_type_of(got.body) or ""
        if kind and got.cut:
            raise ToolError(f"{url} is larger than the limit of {len(got.body) >> 20} MiB.")
        if kind.startswith("image/"):
            return ToolResult(f"The image at {got.url} is attached.", attachments=(attach(got.body, kind),))
        preface = f"[Redirected to {got.url}]\n" if got.url != url else ""
        preface += f"[Only the first {len(got.body) >> 20} MiB were read.]\n" if got.cut else ""
        kept[str(url)] = (preface, session.mask(await in_thread(_pdf_text if kind else _text, got)))
        if len(kept) > PAGES_KEPT:
            del kept[next(iter(kept))]
    preface, text = kept[str(url)]
    if not 0 <= offset < max(len(text), 1):
        raise ToolError(f"The offset must be from 0 to {len(text) - 1}: the page has {len(text):,} characters.")
    size = min(session.settings[WEBFETCH_PAGE_CHARS], MAX_PAGE_CHARS)
    end = _part_end(text, offset, size)
    part = text[offset:end] or "(The page has no text. It may need JavaScript.)"
    if end < len(text):
        hint = await in_thread(_likely_parts, text, size, prompt) if prompt else ""
        part += f"\n\n[Characters {offset}-{end} of {len(text)}. For more, call again with offset={end}.{hint}]"
    return ToolResult(preface + part, details={"summary": f"{end - offset:,} of {len(text):,} characters"})


def _text(got: Download) -> str:
    looks_like_html = got.body.lstrip()[:14].lower().startswith((b"<!doctype html", b"<html"))
    if "html" in got.media_type or (looks_like_html and got.media_type != "text/plain"):  # that is a page's source
        from .markdown import to_markdown

        return to_markdown(got.body, str(got.url), got.charset)
    try:
        text = got.body.decode(got.charset or "utf-8", "replace").removeprefix("\ufeff")
    except LookupError:
        raise ToolError(f"{got.url} is in the unknown encoding {got.charset}.") from None
    if "\0" in text:
        raise ToolError(f"{got.url} is a binary file ({got.media_type}). Only pages, text, PDFs and images are read.")
    return text


def _pdf_text(got: Download) -> str:
    from agent_core.kit.pdf import pdf_pages

    pages, size = [], 0
    for number, text in enumerate(pdf_pages(got.body), 1):
        if (size := size + len(text)) > MAX_TEXT_CHARS:
            pages.append(f"[The pages from {number} on are left out.]")
            break
        if text.strip():
            pages.append(f"[Page {number}]\n{text}")
    if not pages:
        raise ToolError(f"{got.url} is a PDF with no text, probably a scan.")
    return "\n\n".join(pages)


def _part_end(text: str, start: int, size: int) -> int:
    """Where to cut: after a line, and before a code block rather than inside it."""
    end = start + size
    if end >= len(text):
        return len(text)
    end = text.rfind("\n", start + size // 2, end) + 1 or end
    opening = None
    for fence in _FENCE.finditer(text, 0, end):
        opening = fence if opening is None else None if len(fence[1]) >= len(opening[1]) else opening
    return opening.start() if opening and opening.start() > start + size // 4 else end


def _likely_parts(text: str, size: int, prompt: str) -> str:
    from agent_core.kit.search import rank

    cuts = range(0, len(text) + size, size)
    best = rank(prompt, [text[start:end] for start, end in pairwise(cuts)], 3)
    return f" Best matches for your prompt: {', '.join(f'offset={cuts[part]}' for part in best)}." if best else ""
