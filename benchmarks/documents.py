"""Reading a document with `agent`, against markitdown: the whole process, on the same files.

Set MARKITDOWN to its command, from `pip install "markitdown[pdf,docx,xlsx,xls,pptx]"` in an environment of its own.
"""

import json
import os
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import docx
import pptx

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.core.kit.helpers import make_pdf
from tests.plugins.documents import samples

WORDS = ["the", "invoice", "policy", "of", "travel", "costs", "is", "approved", "by", "2026", "each", "manager"]


def make_files(scale: int) -> dict[str, bytes]:
    pick = random.Random(1)

    def sentence() -> str:
        return " ".join(pick.choices(WORDS, k=12))

    word, deck = docx.Document(), pptx.Presentation()
    for _ in range(10 * scale):
        word.add_paragraph(" ".join(sentence() for _ in range(5)))
    for _ in range(scale):
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text, slide.placeholders[1].text = sentence(), "\n".join(sentence() for _ in range(5))
    rows = [[number, sentence(), pick.choice(WORDS), pick.randint(1, 10**6) / 100] for number in range(100 * scale)]
    sheets = {"Data": [["id", "note", "kind", "amount"], *rows]}
    return {
        "pdf": make_pdf(*(") Tj 0 -14 Td (".join(sentence() for _ in range(45)) for _ in range(scale))),
        "docx": samples.saved(word.save),
        "pptx": samples.saved(deck.save),
        "xlsx": samples.xlsx(sheets),
        "xls": samples.xls(sheets),
        "ipynb": samples.notebook(*(sentence() for _ in range(5 * scale)), indent=1),
    }


def timed(folder: str, *command: str) -> tuple[float, float]:
    """Seconds on the clock and of the processor."""

    def processor() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    began, used = time.perf_counter(), processor()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - began, processor() - used


def main() -> None:
    peer = os.environ.get("MARKITDOWN") or shutil.which("markitdown")
    agent = str(Path(sys.executable).with_name("agent"))
    with tempfile.TemporaryDirectory() as folder:
        for size, scale in (("small", 1), ("large", 50)):
            for suffix, content in make_files(scale).items():
                Path(folder, name := f"{size}.{suffix}").write_bytes(content)
                # `read` shows the first page of the text, but extracts all of it.
                ours = [agent, "tool", "run", "read", "--input", json.dumps({"path": name})]
                clock, cpu = min(timed(folder, *ours) for _ in range(3))
                line = f"{name}: {clock * 1000:.0f} ms"
                if peer:
                    their_clock, their_cpu = min(timed(folder, peer, name) for _ in range(2))
                    ratios = f"{clock / their_clock:.2f}x, {cpu / their_cpu:.2f}x by processor time"
                    line += f", markitdown {their_clock * 1000:.0f} ms, {ratios} (target: at most 0.5x)"
                print(line, flush=True)


if __name__ == "__main__":
    main()
