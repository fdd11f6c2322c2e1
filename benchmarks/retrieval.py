"""Retrieval quality on XQuAD, and how indexing grows. Quality needs ../shared/data/xquad beside the checkout."""

import asyncio
import itertools
import json
import math
import os
import random
import tempfile
import time
from pathlib import Path

from agent_core import Agent
from agent_plugin_rag.library import Library

XQUAD = Path(__file__).resolve().parents[2] / "shared" / "data" / "xquad"


async def on_index(folder, job, dense=False):
    async with Agent(plugins=["rag"], cwd=folder, rag_dense=dense) as agent, agent.session() as session:
        library = Library(session)
        if dense and not library.embedder:
            return None
        return await library.work(lambda store: job(library, store))


async def quality(scratch, file):
    """Each paragraph is a file with a meaningless name, and each question has one right file."""
    (folder := scratch / file.stem).mkdir()
    paragraphs = [each for article in json.loads(file.read_bytes())["data"] for each in article["paragraphs"]]
    for number, paragraph in enumerate(paragraphs):
        (folder / f"p{number}.txt").write_text(paragraph["context"], encoding="utf-8")
    questions = [(f"p{number}.txt", qa["question"]) for number, each in enumerate(paragraphs) for qa in each["qas"]]

    def ndcg(library, store):
        library.refresh(store)
        total = 0.0
        for answer, question in questions:
            found = [passage.path for passage in library.search(store, question, 10)]
            total += 1 / math.log2(found.index(answer) + 2) if answer in found else 0
        return total / len(questions)

    for dense in (False, True):
        score = await on_index(folder, ndcg, dense)
        shown = "skipped, without the dense extra" if score is None else f"{score:.4f} (target: at least 0.96)"
        print(f"nDCG@10, {file.name}, {'dense' if dense else 'keywords'}: {shown}")


async def timings(scratch, count):
    """Seconds to index `count` files of 300 words with Zipf frequencies, and to refresh them unchanged."""
    rng = random.Random(0)
    words = ["".join(rng.choices("etaoinshrdlucmp", k=rng.randint(2, 10))) for _ in range(30_000)]
    weights = list(itertools.accumulate(1 / place for place in range(1, len(words) + 1)))
    folder = scratch / f"tree-{count}"
    for number in range(count):
        file = folder / f"part{number // 50}" / f"note{number}.md"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("\n\n".join(" ".join(rng.choices(words, cum_weights=weights, k=60)) for _ in range(5)))
    (folder / ".gitignore").write_text("*.log\nbuild/\n")

    async def refresh():
        started = time.perf_counter()
        await on_index(folder, lambda library, store: library.refresh(store))
        return time.perf_counter() - started

    return await refresh(), min([await refresh() for _ in range(3)])


async def main(scratch):
    os.environ.setdefault("HF_HOME", os.path.expanduser("~/.cache/huggingface"))
    os.environ |= {"XDG_CACHE_HOME": str(scratch / "cache"), "XDG_CONFIG_HOME": str(scratch / "config")}
    await timings(scratch, 10)  # leaves imports out of the figures
    (small, _), (large, unchanged) = await timings(scratch, 1000), await timings(scratch, 10_000)
    print(f"Indexing 1,000 files: {small:.2f} s; 10,000: {large:.2f} s, {large / small:.1f}x (target: at most 12x)")
    print(f"Refreshing 10,000 unchanged: {unchanged * 1000:.0f} ms, {unchanged / large:.1%} (target: under 5%)")
    if not XQUAD.is_dir():
        print(f"nDCG@10: skipped, because {XQUAD} is absent")
    for file in sorted(XQUAD.glob("xquad.*.json")):
        await quality(scratch, file)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        asyncio.run(main(Path(name)))
