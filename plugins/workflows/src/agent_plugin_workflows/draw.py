"""Pictures of a graph: a tree for the terminal, and a Mermaid flowchart."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from agent_core import printable

from .edges import Arrow
from .values import END, START

if TYPE_CHECKING:
    from .compiled import CompiledGraph

ANY = "__any__"
_NAMES = {START: "START", END: "END", ANY: "any node"}
_SHAPES = {"function": '["{}"]', "agent": '("{}")', "tool": '[/"{}"/]', "subgraph": '[["{}"]]'}


def _following(graph: CompiledGraph[Any]) -> dict[str, list[Arrow]]:
    following: dict[str, list[Arrow]] = {name: [] for name in (START, *graph.nodes)}
    for arrow in graph.arrows():
        following[arrow.source].append(arrow)
    for source, arrows in following.items():
        if any(branch.routes is None for branch in graph.branches.get(source, ())):
            arrows.append(Arrow(source, ANY, conditional=True))
    return {source: arrows or [Arrow(source, END)] for source, arrows in following.items()}


def outline(graph: CompiledGraph[Any]) -> str:
    """Each node in the order that a run meets them, with the edges that leave it."""
    following, order = _following(graph), [START]
    unseen = dict(following)
    for name in order:
        order += [arrow.target for arrow in unseen.pop(name, ())]
    lines = []
    for name in (name for name in dict.fromkeys((*order, *graph.nodes)) if name in following):
        node = graph.nodes.get(name)
        lines.append(_NAMES.get(name, name) + (f" ({node.kind})" if node and node.kind != "function" else ""))
        if node and node.kind == "subgraph":
            lines += [f"  │   {line}" for line in outline(node.source).splitlines()]
        for arrow in following[name]:
            corner, stroke = "└" if arrow is following[name][-1] else "├", "╌" if arrow.conditional else "─"
            label = f" {arrow.label} {stroke}" if arrow.label else ""
            lines.append(f"  {corner}{stroke}{label}▶ {_NAMES.get(arrow.target, arrow.target)}")
    return printable("\n".join(lines))


def mermaid(graph: CompiledGraph[Any]) -> str:
    arrows = [arrow for arrows in _following(graph).values() for arrow in arrows]
    names = dict.fromkeys((START, *graph.nodes, *(arrow.target for arrow in arrows)))
    ids = {name: f"n{index}" for index, name in enumerate(names)}
    lines = ["flowchart TD"]
    for name, id in ids.items():
        shape = _SHAPES[graph.nodes[name].kind] if name in graph.nodes else '(["{}"])'
        lines.append(f"    {id}{shape.format(_escaped(_NAMES.get(name, name)))}")
    for source, target, label, conditional in arrows:
        text = f'|"{_escaped(label)}"|' if label else ""
        lines.append(f"    {ids[source]} {'-.->' if conditional else '-->'}{text} {ids[target]}")
    return "\n".join(lines)


def _escaped(text: str) -> str:
    return re.sub(r"[^\w .-]", lambda match: f"#{ord(match[0])};", text)
