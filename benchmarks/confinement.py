"""What confinement to looking adds to a command in a repository of 50,000 files. The target is 15 ms."""

import asyncio
import os
import statistics
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path

from agent_core import Agent, Confiner

ROUNDS = 40


def make_repository():
    for number in range(50_000):
        path = Path(f"package{number // 1000}/module{number // 10}/file{number}.py")
        if number % 10 == 0:
            path.parent.mkdir(parents=True)
        path.touch()
    for name in (".env", "package7/.env.local", "package20/module2000/test.key"):
        Path(name).write_text("A=1\n")
    os.system("git init -q")


async def milliseconds(session):
    Path(f"package1/module100/{time.time_ns()}.py").touch()  # Work goes on between commands.
    began = time.perf_counter()
    result = await session.call_tool("bash", {"command": "ls package3"})
    assert not result.is_error, result.text
    return (time.perf_counter() - began) * 1000


async def main():
    async with AsyncExitStack() as stack:
        sessions = {}
        for confinement in ("off", "auto", "landlock"):
            session = await stack.enter_async_context(
                Agent(plugins=["shell", "sandbox"], confinement=confinement).session()
            )
            sessions[confinement] = session
        first = {name: await milliseconds(session) for name, session in sessions.items()}
        # In turns, so that a busy moment costs all of them alike.
        rounds = [{name: await milliseconds(session) for name, session in sessions.items()} for _ in range(ROUNDS)]
        print(f"unconfined: {statistics.median(each['off'] for each in rounds):.1f} ms")
        for name in ("auto", "landlock"):
            if await sessions[name].service(Confiner).prepare(sessions[name]):
                added = statistics.median(each[name] - each["off"] for each in rounds)
                print(f"confinement={name}: adds {added:.1f} ms; the first command takes {first[name]:.0f} ms")


with tempfile.TemporaryDirectory() as folder:
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"):
        os.environ[name] = os.path.join(folder, name)
    os.mkdir(project := os.path.join(folder, "project"))
    os.chdir(project)
    make_repository()
    asyncio.run(main())
