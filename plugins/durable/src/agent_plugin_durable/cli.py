"""`agent jobs ...` and `agent worker`."""

from __future__ import annotations

import asyncio
import contextlib
import json
import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, TypeVar

import typer
from agent_core import Agent, ConfigError, Json, core_settings, data_dir, format_table, new_id, printable, to_json
from agent_core.kit.files import private_dir
from agent_plugin_postgres import DATABASE_URL, Unreachable
from agent_plugin_workflows import load

from . import JOBS_URL
from .jobs import DEFAULT_QUEUE, Jobs
from .records import Job, Status
from .worker import Worker

T = TypeVar("T")
_NOT_FOR_JOBS = ("jobs_url", "database_url", "output_format", "plugins", "prompt")

app = typer.Typer()
JobId = Annotated[str, typer.Argument(metavar="JOB")]
Target = Annotated[str, typer.Option("--target", "-t", help="A workflow or agent: YAML, file.py[:name], module:name.")]
Queue = Annotated[str, typer.Option(help="The queue's name.")]
Wait = Annotated[bool, typer.Option("--wait", help="Wait until the job has ended or paused, and show it.")]
Background = Annotated[bool, typer.Option("--background", "-b", help="Start a worker that leaves when it is idle.")]


@app.command()
def submit(
    ctx: typer.Context,
    prompt: Annotated[str, typer.Argument(help="The request, or a workflow's state as JSON.")],
    target: Target = "",
    job_id: Annotated[str, typer.Option("--id", help="Name the job; submitting that name again adds none.")] = "",
    queue: Queue = DEFAULT_QUEUE,
    wait: Wait = False,
    background: Background = False,
) -> None:
    """Queue a job and print its id. Flags such as -m and -a go with it."""
    options = {"target": _checked(target), "job_id": job_id, "queue": queue} | _job_settings(ctx.obj)
    _queued(ctx.obj, lambda jobs: jobs.submit(prompt, **options), wait, background)


@app.command("list")
def list_jobs(
    ctx: typer.Context,
    status: Annotated[Status | None, typer.Option(help="Only jobs with this status.")] = None,
    limit: Annotated[int, typer.Option(min=1)] = 50,
) -> None:
    """List the newest jobs."""
    found = _with_jobs(ctx.obj, lambda jobs: jobs.recent(status or "", limit))
    rows = [(job.id, job.status, time.strftime("%F %T", time.localtime(job.created)), job.prompt[:60]) for job in found]
    _print(ctx.obj, found, format_table(("id", "status", "submitted", "prompt"), rows) if rows else "No jobs.")


@app.command()
def show(
    ctx: typer.Context, job_id: JobId, log: Annotated[bool, typer.Option("--log", help="With its messages.")] = False
) -> None:
    """Show a job, and its result or what it waits for."""

    async def work(jobs: Jobs) -> None:
        job, messages = await jobs.get(job_id), await jobs.messages(job_id) if log else []
        said = (
            f"[{each.role}] {each.text}{''.join(f' {c.name}({c.arguments})' for c in each.calls)}" for each in messages
        )
        _print(ctx.obj, to_json(job) | ({"messages": messages} if log else {}), "\n".join([*said, _described(job)]))

    _with_jobs(ctx.obj, work)


@app.command()
def approve(
    ctx: typer.Context,
    job_id: JobId,
    deny: Annotated[bool, typer.Option("--deny", help="Refuse instead.")] = False,
    answer: Annotated[str | None, typer.Option(help="The answer to a question, as JSON or text.")] = None,
    call: Annotated[str, typer.Option(help="Which call it is for, if several wait.")] = "",
    wait: Wait = False,
    background: Background = False,
) -> None:
    """Answer a paused job, so that it goes on."""
    if deny and answer is not None:
        raise ConfigError("Give --deny or --answer, not both. To refuse with a reason, give the reason as --answer.")
    value: Any = not deny if answer is None else answer
    with contextlib.suppress(ValueError, TypeError):
        value = json.loads(value)
    _queued(ctx.obj, lambda jobs: jobs.approve(job_id, value, call_id=call), wait, background)


@app.command()
def retry(ctx: typer.Context, job_id: JobId, wait: Wait = False, background: Background = False) -> None:
    """Go on with a failed or cancelled job from where it stopped."""
    _queued(ctx.obj, lambda jobs: jobs.retry(job_id), wait, background)


@app.command()
def cancel(ctx: typer.Context, job_id: JobId) -> None:
    """Stop a job that is queued, running or paused."""
    _print(ctx.obj, _with_jobs(ctx.obj, lambda jobs: jobs.cancel(job_id)), f"Cancelled {job_id}.")


@app.command()
def schedule(
    ctx: typer.Context,
    cron: Annotated[str, typer.Argument(help="Five fields, such as '0 9 * * 1-5', or six with seconds first.")] = "",
    prompt: Annotated[str, typer.Argument(help="The request, or a workflow's state as JSON.")] = "",
    name: Annotated[str, typer.Option(help="The schedule's name; by default it gets a new one.")] = "",
    target: Target = "",
    queue: Queue = DEFAULT_QUEUE,
    timezone: Annotated[str | None, typer.Option(help="Such as Europe/Paris; by default UTC.")] = None,
    remove: Annotated[str, typer.Option(metavar="NAME", help="Remove this schedule.")] = "",
) -> None:
    """Submit a job again and again. With no arguments, list the schedules."""
    agent, name = ctx.obj, name or new_id()[:8]
    if remove:
        _with_jobs(agent, lambda jobs: jobs.unschedule(remove))
        _print(agent, {"name": remove}, f"Removed {remove}.")
    elif cron:
        options: Json = {"target": _checked(target), "queue": queue, "timezone": timezone} | _job_settings(agent)
        _with_jobs(agent, lambda jobs: jobs.schedule(name, cron, prompt, **options))
        _print(agent, {"name": name}, f"Scheduled {name}. It fires while `agent worker` runs.")
    else:
        found = _with_jobs(agent, Jobs.schedules)
        rows = [(each["name"], each["cron"], each["timezone"], each["prompt"][:60]) for each in found]
        _print(agent, found, format_table(("name", "cron", "time zone", "prompt"), rows) if rows else "No schedules.")


def worker(
    ctx: typer.Context,
    queue: Queue = DEFAULT_QUEUE,
    concurrency: Annotated[
        int | None, typer.Option(help="Most jobs at once in each worker of the queue; at first 16.")
    ] = None,
    lease: Annotated[float, typer.Option(help="Seconds of silence after which its jobs are taken over.")] = 30.0,
    grace: Annotated[float, typer.Option(help="Seconds that running jobs get when it is told to stop.")] = 10.0,
    until_idle: Annotated[bool, typer.Option("--until-idle", help="Leave once no job is queued or running.")] = False,
) -> None:
    """Run jobs from the queue. Start as many as you like, on any machine that reaches the database."""
    agent = ctx.obj
    asyncio.run(_check_restrictions(agent))
    logger = logging.getLogger(__package__)
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    settings = agent.settings.arguments | {"plugins": agent.settings[core_settings.PLUGINS]}

    async def work(jobs: Jobs) -> None:
        subject = Worker(jobs, queue=queue, concurrency=concurrency, lease=lease, grace=grace, **settings)
        task = asyncio.create_task(subject.run(until_idle=until_idle))
        if sys.platform != "win32":
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        with contextlib.suppress(asyncio.CancelledError):
            await task

    _with_jobs(agent, work)


def _with_jobs(agent: Agent, work: Callable[[Jobs], Awaitable[T]]) -> T:
    with Jobs(agent.settings[JOBS_URL] or _database_url(agent)) as jobs:

        async def main() -> T:
            return await work(jobs)

        return asyncio.run(main())


def _database_url(agent: Agent) -> str:
    return str(agent.settings.get(DATABASE_URL) or os.environ.get("AGENT_DATABASE_URL", ""))


def _job_settings(agent: Agent) -> Json:
    given = {name: value for name, value in agent.settings.arguments.items() if value is not None}
    if secret := [name for name in given if agent.settings.setting(name).secret and name not in _NOT_FOR_JOBS]:
        raise ConfigError(f"{secret[0]} is a secret, which is never stored with a job. Give it to the worker.")
    asyncio.run(_check_restrictions(agent))
    return {name: value for name, value in given.items() if name not in _NOT_FOR_JOBS}


async def _check_restrictions(agent: Agent) -> None:
    """Opening a session checks them, so that a slip in one stops this command and not each job."""
    async with agent, agent.session():
        pass


def _checked(target: str) -> str:
    """A definition that does not load is better reported now than by a worker."""
    if target:
        load(target)
    return target


def _queued(agent: Agent, queue_it: Callable[[Jobs], Awaitable[Job]], wait: bool, background: bool) -> None:
    async def work(jobs: Jobs) -> Job:
        job = await queue_it(jobs)
        if background:
            _start_worker(jobs, job.queue)
        else:
            with contextlib.suppress(Unreachable):  # the job is queued, so this is no failure
                if not await jobs.has_worker(job.queue):
                    print(f"No worker is running, so {job.id} waits. Start one with `agent worker`.", file=sys.stderr)
        return await jobs.wait(job.id) if wait else job

    job = _with_jobs(agent, work)
    _print(agent, job, _described(job) if wait else job.id)
    if wait and job.status != "done":
        raise typer.Exit(1)


def _start_worker(jobs: Jobs, queue: str) -> None:
    command = [sys.executable, "-P", "-m", "agent_core", "worker", "--until-idle", "--queue", queue]
    environment = os.environ | {"AGENT_JOBS_URL": jobs.db.url}
    with open(private_dir(data_dir()) / "worker.log", "ab") as output:
        streams: Json = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        subprocess.Popen(command, env=environment, start_new_session=True, **streams)


def _described(job: Job) -> str:
    lines = [f"{job.id}: {job.status}", job.error, job.text]
    for each in job.pending:
        preview = each.data.get("preview") if isinstance(each.data, dict) else ""
        details = (preview or json.dumps(each.arguments, ensure_ascii=False)) if each.asked else ""
        which = f" --call {each.call_id}" if len(job.pending) > 1 else ""
        how = "[--deny]" if each.kind == "approval" else "--answer ANSWER"
        lines += [each.prompt, details, f"Answer with: agent jobs approve {job.id}{which} {how}"]
    return "\n".join(filter(None, lines))


def _print(agent: Agent, data: Any, text: str) -> None:
    print(printable(text) if agent.settings[core_settings.OUTPUT_FORMAT] == "text" else json.dumps(to_json(data)))
