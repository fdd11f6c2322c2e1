import asyncio
import signal
from collections import Counter
from pathlib import Path

import pytest
from agent_core import Agent, StoreError
from agent_core.testing import ScriptedProvider, call
from agent_plugin_durable import Jobs, Worker

from tests.plugins.durable.helpers import Postgres, wait_until
from tests.plugins.workflows.helpers import single

pytestmark = pytest.mark.alone

# Each job takes three steps and logs them. A worker that finds its own `hold` file stops inside the second.
TARGETS = """
import asyncio, os
from agent_core import Agent
from agent_core.testing import ScriptedProvider, call
from agent_plugin_workflows import START, Graph

def record(*words):
    with open("effects", "a") as file:
        file.write(" ".join(map(str, (os.getpid(), *words))) + "\\n")

async def step(job: str, number: int) -> str:
    record(job, number, "began")
    while number == 1 and os.path.exists(f"hold-{os.getpid()}"):
        await asyncio.sleep(0.02)
    await asyncio.sleep(0.05)
    record(job, number, "ended")
    return "ok"

def model(request):
    results = [message.text for message in request.messages if message.role == "tool"]
    return call("step", job=request.messages[0].text, number=len(results)) if len(results) < 3 else "|".join(results)

def node(number):
    async def run(state):
        return {str(number): await step(state["user_input"], number)}
    return f"n{number}", run

agent = Agent(model=ScriptedProvider(model), tools=[step])
graph = Graph(dict).add_edge(START, "n0").add_edge("n0", "n1").add_edge("n1", "n2")
for number in range(3):
    graph.add_node(*node(number), idempotent=True)
"""


@pytest.fixture
def postgres():
    with Postgres() as server:
        yield server


def effects():
    return [line.split() for line in Path("effects").read_text().splitlines()]


def held_by(process):
    """The jobs whose second step that worker has begun and not ended."""
    mine = Counter(job for pid, job, number, _ in effects() if (pid, number) == (str(process.pid), "1"))
    return {job for job, count in mine.items() if count == 1}


def test_three_workers_finish_200_jobs_while_one_is_killed_and_one_is_frozen(postgres, agent_cli):
    Path("targets.py").write_text(TARGETS)
    Path("effects").touch()
    agent_cli.plugins, agent_cli.env["AGENT_JOBS_URL"] = ["durable"], postgres.url
    with Jobs(postgres.url) as jobs, open("workers.log", "w") as output:

        def submit(numbers):
            for number in numbers:
                kind = ("agent", "graph")[number % 2]
                asyncio.run(jobs.submit(f"{kind}{number}", target=f"targets.py:{kind}", job_id=f"{kind}{number}"))

        def done():
            return {job.id: job for job in asyncio.run(jobs.recent("done", 500))}

        def said(text):
            return Path("workers.log").read_text().count(text)

        killed, frozen, steady = workers = [
            agent_cli.start("worker", "--lease", 5, "--concurrency", 6, stderr=output) for _ in range(3)
        ]
        try:
            for each in (killed, frozen):
                Path(f"hold-{each.pid}").touch()
            wait_until(lambda: said("is ready") == 3)
            submit(range(150))
            wait_until(lambda: len(held_by(killed)) == len(held_by(frozen)) == 6)
            killed.kill()
            frozen.send_signal(signal.SIGSTOP)
            cut_off = held_by(killed) | held_by(frozen)
            wait_until(lambda: len(done()) == 150)

            logs_before = {job: asyncio.run(jobs.store.load("local", job)) for job in cut_off}
            Path(f"hold-{frozen.pid}").unlink()
            frozen.send_signal(signal.SIGCONT)
            submit(range(150, 200))
            wait_until(lambda: len(done()) == 200 and said("starts afresh") == 1 and said("is ready") == 4)
            finished = done()
            assert {job: asyncio.run(jobs.store.load("local", job)) for job in cut_off} == logs_before
            for each in (frozen, steady):
                each.terminate()
                assert each.wait(30) == 0
        finally:
            for each in workers:
                each.kill()
                each.communicate()

    begun = Counter((job, int(number)) for _, job, number, what in effects() if what == "began")
    # Only an idempotent node that was cut off runs twice. The agent's tool is not idempotent, so it never does.
    repeated = {(job, 1) for job in cut_off if job.startswith("graph")}
    assert begun == {(job, number): 1 + ((job, number) in repeated) for job in finished for number in range(3)}
    unknown = {job.id for job in finished.values() if "outcome is unknown" in job.text}
    assert unknown == {job for job in cut_off if job.startswith("agent")}
    assert said("Traceback") == 0


async def test_a_job_outlasts_a_restart_of_the_database(postgres):
    calls = []

    def outage() -> str:
        calls.append(1)
        postgres.stop()
        loop.call_soon_threadsafe(stopped.set)
        return "survived"

    loop, stopped = asyncio.get_running_loop(), asyncio.Event()
    agent = Agent(model=ScriptedProvider([call("outage"), lambda request: request.messages[-1].text]), tools=[outage])
    with Jobs(postgres.url) as jobs:
        job = await jobs.submit("go\0", target="agent")
        async with Worker(jobs, {"agent": agent, "nan": single(lambda _: {"n": float("nan")})}, lease=3):
            await stopped.wait()
            with pytest.raises(StoreError, match="cannot be used") as error:
                await asyncio.to_thread(Jobs, postgres.url.replace("agent@", "agent:hunter2@"))
            assert "hunter2" not in str(error.value)
            await asyncio.to_thread(postgres.start)
            assert ((await jobs.wait(job.id)).text, calls) == ("survived", [1])
            assert (await jobs.wait((await jobs.submit("{}", target="nan")).id)).output["n"] is None
