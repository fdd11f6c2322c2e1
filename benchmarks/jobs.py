"""Job throughput with one, two and four workers on a PostgreSQL of its own, and where the processor time goes.

Each job is an agent that makes two model requests and one tool call. The model answers at once, or in 250 ms.
"""

import asyncio
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from agent_plugin_durable import Jobs

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.plugins.durable.helpers import Postgres

TARGETS = """
from agent_core import Agent
from agent_core.testing import Reply, ScriptedProvider, call

async def act() -> str:
    return "ok"

def agent(delay):
    def reply(request):
        return Reply("done", [] if request.messages[-1].role == "tool" else [call("act")], delay=delay)
    return Agent(model=ScriptedProvider(reply), tools=[act])

instant, slow = agent(0), agent(0.25)
"""


def cpu_seconds(pids):
    """Of these processes, and of the whole machine. Linux only."""
    own = sum(int(ticks) for pid in pids for ticks in Path(f"/proc/{pid}/stat").read_text().split()[13:15])
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return own / os.sysconf("SC_CLK_TCK"), (user + nice + system) / os.sysconf("SC_CLK_TCK")


async def drain(jobs, workers, target, queue, count):
    """Queue the jobs while the workers are stopped, so that submitting is not part of the time."""
    pids = [each.pid for each in workers]
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    submitted = [await jobs.submit("go", target=f"targets.py:{target}", queue=queue) for _ in range(count)]
    before, began = cpu_seconds(pids), time.perf_counter()
    for pid in pids:
        os.kill(pid, signal.SIGCONT)
    while await jobs.recent("queued", 1) or await jobs.recent("running", 1):
        await asyncio.sleep(0.05)
    seconds, after = time.perf_counter() - began, cpu_seconds(pids)
    assert {(await jobs.get(job.id)).text for job in submitted} == {"done"}
    return count / seconds, (after[0] - before[0]) / count * 1000, (after[1] - before[1]) / seconds / os.cpu_count()


async def measure(url):
    environment = os.environ | {"AGENT_JOBS_URL": url, "AGENT_PLUGINS": "durable"}
    with Jobs(url) as jobs:
        for count in (1, 2, 4):
            command = [sys.executable, "-m", "agent_core", "worker", "--queue", f"q{count}", "--lease", "120"]
            workers = [subprocess.Popen(command, env=environment, stderr=subprocess.PIPE) for _ in range(count)]
            try:
                for each in workers:
                    assert b"is ready" in each.stderr.readline()
                await drain(jobs, workers, "instant", f"q{count}", 20 * count)
                for target, size in (("instant", 250), ("slow", 80 * count)):
                    rate, cost, busy = await drain(jobs, workers, target, f"q{count}", size)
                    print(
                        f"{count} workers, {target} model: {rate:.0f} jobs/s, "
                        f"{cost:.1f} ms of worker CPU a job, machine {busy:.0%} busy"
                    )
            finally:
                for each in workers:
                    each.terminate()
                for each in workers:
                    each.communicate()
    print(f"{os.cpu_count()} cores, shared with PostgreSQL; 16 jobs at once in each worker. No target is set.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Postgres() as server:
        os.chdir(folder)
        Path("targets.py").write_text(TARGETS)
        asyncio.run(measure(server.url))
