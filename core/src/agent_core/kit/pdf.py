"""Text from PDF files. A plugin that uses this declares `pypdfium2` as its dependency."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from .._base.errors import ToolError

__all__ = ["pdf_pages"]

# PDFium is not thread-safe, even across documents.
_PDFIUM = threading.RLock()


def pdf_pages(source: Path | bytes) -> Iterator[str]:
    """Each page's text, extracted as it is asked for. A scanned page gives an empty string.

    Args:
        source: The file, or its content.

    Raises:
        ToolError: The PDF is damaged or needs a password.
    """
    import pypdfium2  # type: ignore[import-untyped,unused-ignore]

    try:
        with _PDFIUM:
            document = pypdfium2.PdfDocument(source)
            count = len(document)
        try:
            for number in range(count):
                with _PDFIUM, closing(document[number]) as page, closing(page.get_textpage()) as layer:
                    text: str = layer.get_text_bounded()
                yield text.replace("\r\n", "\n")
        finally:
            with _PDFIUM:
                document.close()
    except pypdfium2.PdfiumError as error:
        name = source.name if isinstance(source, Path) else "the PDF"
        raise ToolError(f"Cannot read {name}: {error} Supply a complete copy without a password.") from None
