"""Whatever is mixed, every content that an agent or an undo replaced can be had back through the commands."""

import asyncio
import contextlib
import itertools
import os
import random
from pathlib import Path

import pytest
from agent_core import AgentError, tool
from agent_core.testing import call
from agent_plugin_checkpoints import capture, restore

from .helpers import chatting

NAMES = ["a", "b", "c", "d/e", "d/f"]


class Killed(BaseException):
    pass


def files():
    return {name: Path(name).read_text() for name in (*NAMES, "x.log") if Path(name).exists()}


class World:
    def __init__(self, seed, monkeypatch):
        self.random, self.monkeypatch = random.Random(seed), monkeypatch
        self.texts = (f"text {number}\n" for number in itertools.count())
        self.story = []

    def change(self):
        """What a person or a command does."""
        name, other = self.random.sample(NAMES, 2)
        Path("d").mkdir(exist_ok=True)
        action = self.random.choice(["write", "write", "append", "remove", "move"]) if Path(name).exists() else "write"
        self.story.append((action, name, other))
        if action == "remove":
            os.unlink(name)
        elif action == "move":
            os.replace(name, other)
        else:
            with open(name, action[0]) as file:
                file.write(next(self.texts))

    async def edit(self, chat):
        name = self.random.choice([*NAMES, "x.log"])
        await chat.turn([call("read", path=name), call("write", path=name, content=next(self.texts))])

    async def command(self, chat):
        await chat.turn(call("command"))

    async def killed_command(self, chat):
        """A killed process leaves the record of the call's beginning, and nothing else."""
        with self.monkeypatch.context() as patch:
            patch.setattr(capture.Recording, "compare", lambda _: os.close(-1))
            await self.command(chat)

    async def killed_undo(self, chat):
        def write_some(project, moves, cwd):
            write(project, dict(list(moves.items())[: len(moves) // 2]), cwd)
            raise Killed

        write = restore.write
        with self.monkeypatch.context() as patch, contextlib.suppress(Killed):
            patch.setattr(restore, "write", write_some)
            await self.rewind(chat)

    async def rewind(self, chat):
        line = self.random.choice(["/undo", "/undo", "/undo 2", "/undo --force", "/redo", "/redo --force"])
        answers = self.random.choice([(), (True, True), (True, False), (False,)])
        self.story.append((line, answers))
        with contextlib.suppress(AgentError):
            await chat.say(line, *answers)


async def contents_within_reach(chat):
    """Those that are there, or appear on restoring a name."""
    found = set(files().values())
    listed = (await chat.say("/checkpoint list")).splitlines()
    for name in (line.split()[0] for line in listed if line.startswith("undo-")):
        await chat.say(f"/checkpoint restore {name} --force")
        found.update(files().values())
    return found


@pytest.mark.parametrize("seed", range(6))
async def test_no_content_is_ever_out_of_reach(workspace, monkeypatch, seed):
    world = World(seed, monkeypatch)

    @tool
    def command() -> None:
        """Change files without saying which."""
        for _ in range(world.random.randint(1, 3)):
            world.change()

    Path(".gitignore").write_text("*.log\n")
    replaced_by_undo = set()
    async with chatting(tools=[command]) as first, chatting(tools=[command]) as second:
        for _ in range(25):
            chat, before = world.random.choice([first, first, second]), files()
            turns = [world.edit, world.command, world.command, world.killed_command]
            action = world.random.choice([*turns, world.rewind, world.rewind, world.killed_undo, None, None])
            world.story.append(action and action.__name__)
            if action is None:
                await asyncio.to_thread(world.change)
                continue
            await action(chat)
            after = files()
            if action not in turns:
                replaced_by_undo |= set(before.values()) - set(after.values())
            elif world.random.random() < 0.5:  # what a turn replaced comes back with its undo
                await chat.say("/undo --force")
                assert files() == before, world.story
                await chat.say("/redo")
                assert files() == after, world.story
        assert replaced_by_undo <= await contents_within_reach(first), world.story
