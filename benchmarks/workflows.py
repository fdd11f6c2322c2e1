"""Time per graph node beside LangGraph, and growth with the width of a fan-out.

LangGraph is taken from the environment `langgraph` under $PEERS_ROOT (by default `peers` in the temporary folder).
"""

import asyncio
import operator
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Annotated, TypedDict

from agent_plugin_workflows import END, START, Graph, Send, SqliteCheckpointer

STEPS, ROUNDS = 1000, 5
PEER = Path(os.environ.get("PEERS_ROOT", f"{tempfile.gettempdir()}/peers"), "langgraph/bin/python")
LANGGRAPH = """
import asyncio, sqlite3, sys, time
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph

async def add(n):
    return n + 1

for number, line in enumerate(sys.stdin):
    kind, path = line.strip().split(" ", 1)
    graph = StateGraph(int).add_node("step", add if kind == "async" else lambda n: n + 1).add_edge(START, "step")
    graph.add_conditional_edges("step", lambda n: "step" if n < 1000 else END)
    app = graph.compile(SqliteSaver(sqlite3.connect(path, check_same_thread=False)) if kind == "sqlite" else None)
    for first in (990, 0):
        config = {"recursion_limit": 5000, "configurable": {"thread_id": f"{number}-{first}"}}
        began = time.perf_counter()
        assert (asyncio.run(app.ainvoke(first, config)) if kind == "async" else app.invoke(first, config)) == 1000
    print(time.perf_counter() - began, flush=True)
"""


async def add(n):
    return n + 1


def counting_loop(kind, path):
    graph = Graph(int).add_node("step", add if kind == "async" else lambda n: n + 1).add_edge(START, "step")
    graph.add_conditional_edges("step", lambda n: "step" if n < STEPS else END)
    app = graph.compile(SqliteCheckpointer(path) if kind == "sqlite" else None)
    for first in (STEPS - 10, 0):
        began = time.perf_counter()
        assert app.run_sync(first).state == STEPS
    return time.perf_counter() - began


class Squares(TypedDict):
    squares: Annotated[list[int], operator.add]


def square(number):
    return {"squares": [number * number]}


async def square_async(number):
    return square(number)


def fan_out(node, width, checkpointer):
    graph = Graph(Squares).add_node("square", node)
    graph.add_conditional_edges(START, lambda _: [Send("square", number) for number in range(width)])
    app, began = graph.compile(checkpointer), time.perf_counter()
    assert len(asyncio.run(app.run()).state["squares"]) == width
    return time.perf_counter() - began


def compare(folder, peer):
    for kind, target in (("sync", 0.2), ("async", 0.2), ("sqlite", 0.33)):
        ours, theirs = [], []
        for _ in range(ROUNDS):  # in turns, so that both meet the same load
            ours.append(counting_loop(kind, f"{folder}/ours.db") / STEPS * 1e6)
            if peer:
                print(kind, f"{folder}/theirs.db", file=peer.stdin, flush=True)
                theirs.append(float(peer.stdout.readline()) / STEPS * 1e6)
        mine = statistics.median(ours)
        other = statistics.median(theirs) if peer else 0
        beside = f"LangGraph {other:.0f} µs: {mine / other:.3f}x" if peer else f"no LangGraph at {PEER}"
        print(f"per node, {kind}: {mine:.1f} µs; {beside} (target at most {target}x)")


def main():
    with tempfile.TemporaryDirectory() as folder:
        if PEER.exists():
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            with subprocess.Popen([PEER, "-c", LANGGRAPH], cwd=folder, **pipes) as peer:
                compare(folder, peer)
        else:
            compare(folder, None)
        saver = SqliteCheckpointer(f"{folder}/wide.db")
        for kind, node, checkpointer in (
            ("sync", square, None),
            ("async", square_async, None),
            ("sqlite", square_async, saver),
        ):
            rounds = [[fan_out(node, width, checkpointer) for width in (1000, 10_000)] for _ in range(ROUNDS)]
            narrow, wide = (statistics.median(column) * 1000 for column in zip(*rounds, strict=True))
            print(
                f"fan-out, {kind}: 1,000 in {narrow:.0f} ms, 10,000 in {wide:.0f} ms: "
                f"{wide / narrow:.1f}x (target at most 12x)"
            )


if __name__ == "__main__":
    main()
