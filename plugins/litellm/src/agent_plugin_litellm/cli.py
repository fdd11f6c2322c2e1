"""`agent models`."""

from __future__ import annotations

import json
from typing import Annotated

import typer
from agent_core import Agent, AgentError, ModelInfo, format_table, to_json

from .catalog import Catalog
from .entries import info_of

_HEADERS = ("MODEL", "WINDOW", "OUTPUT", "$/M IN", "$/M OUT")


def models(
    ctx: typer.Context,
    words: Annotated[list[str] | None, typer.Argument(help="Words that the name must hold.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="List every known model.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object per line.")] = False,
) -> None:
    """List each provider's usual models, or search all that are known."""
    agent: Agent = ctx.obj
    catalog = Catalog()
    offered = [name for each in agent.providers if each.models for name in each.models(agent.settings)]
    infos = {name: catalog.lookup(name) or ModelInfo() for name in offered}
    if words or everything:
        infos = dict(sorted((infos | {name: info_of(name, entry) for name, entry in catalog.chat_models()}).items()))
    found = {name: info for name, info in infos.items() if all(word.lower() in name.lower() for word in words or ())}
    if not found:
        raise AgentError(f"No known model matches {' '.join(words or ())!r}. Try fewer words; -m takes any name.")
    if as_json:
        print("\n".join(json.dumps({"name": name, **to_json(info)}) for name, info in found.items()))
        return
    print(format_table(_HEADERS, (_row(name, info) for name, info in found.items())))
    if not (words or everything):
        typer.echo("\n`agent models WORDS` searches every provider.", err=True)


def _row(name: str, info: ModelInfo) -> list[str]:
    sizes = ("-" if size is None else f"{size:,}" for size in (info.context_window, info.max_output_tokens))
    prices = ("-" if price is None else f"{price:g}" for price in (info.input_price, info.output_price))
    return [name, *sizes, *prices]
