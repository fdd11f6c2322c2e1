"""`agent rag index|search`."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, TypeVar

import typer
from agent_core import Agent, Session, core_settings, printable
from agent_core.kit.terminal import aside, run_in_session

from . import RAG_SNIPPETS
from .commands import describe_index
from .library import Library
from .store import Passage, Progress, Store

T = TypeVar("T")
app = typer.Typer()
_PATH_HELP = "The folder of documents; rag_path by default."


@app.command()
def index(
    ctx: typer.Context,
    path: Annotated[str, typer.Argument(help=_PATH_HELP)] = "",
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Discard the index first.")] = False,
) -> None:
    """Bring the index up to date. Searches do this too, so it only saves them the wait."""

    def job(library: Library, store: Store) -> str:
        changes = library.refresh(store)
        library.embed(store)
        counts = f"{library.root}: {changes.updated:,} files read, {changes.removed:,} removed."
        return f"{counts}\n{describe_index(library, store)}"

    print(printable(_run(ctx.obj, path, job, rebuild)))


@app.command()
def search(
    ctx: typer.Context,
    query: list[str],
    path: Annotated[str, typer.Option(help=_PATH_HELP)] = "",
    limit: Annotated[int, typer.Option(min=0, help="Passages to show; rag_snippets by default.")] = 0,
) -> None:
    """Print the best passages, as the model would get them. With -o json, as a JSON list."""
    agent: Agent = ctx.obj

    def job(library: Library, store: Store) -> list[Passage]:
        library.refresh(store)
        for skipped, why in store.problems()[:5]:
            aside(f"Skipped {library.shown(skipped)}: {why}.")
        return library.search(store, " ".join(query), limit or agent.settings[RAG_SNIPPETS] or 5)

    passages = _run(agent, path, job)
    if agent.settings[core_settings.OUTPUT_FORMAT] != "text":
        print(json.dumps([passage._asdict() for passage in passages]))
    elif passages:
        print(printable("\n\n".join(f"{passage.citation}\n{passage.text}" for passage in passages)))
    else:
        aside("No passage matches.")


def _run(agent: Agent, path: str, job: Callable[[Library, Store], T], rebuild: bool = False) -> T:
    async def run(session: Session, progress: Progress | None) -> T:
        library = Library(session, path, progress)
        for suffix in ("", "-wal", "-shm") if rebuild else ():
            Path(f"{library.file}{suffix}").unlink(missing_ok=True)
        return await library.work(lambda store: job(library, store))

    with _progress_bar() as progress:
        return run_in_session(agent, lambda session: run(session, progress))


@contextmanager
def _progress_bar() -> Iterator[Progress | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich import console, progress

    columns = (*progress.Progress.get_default_columns(), progress.MofNCompleteColumn())
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Scanning", total=None)
        yield lambda stage, done, total: bar.update(task, description=stage, completed=done, total=total)
