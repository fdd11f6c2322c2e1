"""Submitting, reading and answering jobs. Each stretch of a job up to a pause is one DBOS workflow, a leg."""

from __future__ import annotations

import asyncio
import contextlib
import copy
import json
import os
import re
import time
from collections.abc import Mapping
from typing import Any, Self

import sqlalchemy as sa
from agent_core import AgentError, Approval, ConfigError, Json, Message, branch_of, new_id, to_json
from agent_plugin_postgres import Unreachable
from dbos import EnqueueOptions
from dbos import error as dbos_errors

from .database import QUEUE_VERSION, Database, jobs, workers
from .records import ACTIVE, EDITS, Job

LEG, TICK = "agent_job", "agent_schedule"
DEFAULT_QUEUE = "default"
LARGEST_PROMPT = 20_000_000


class Jobs:
    """Submits, reads and answers one user's jobs, which a `Worker` runs. Use it in a `with` block, or `close` it.

    Any method that reads or writes raises `StoreError` if the database cannot be used.

    Args:
        url: A PostgreSQL URL or a SQLite file; by default `AGENT_JOBS_URL`, `AGENT_DATABASE_URL`, or else a
            private file.
        user: Whose jobs.

    Attributes:
        user: As given.
        db: The connections to the database.
        store: A `SessionStore` on that database, which holds the conversations of jobs.
        checkpointer: A workflow `Checkpointer` on that database.

    Raises:
        ConfigError: `url` is neither kind.
    """

    def __init__(self, url: str | os.PathLike[str] | None = None, *, user: str = "local") -> None:
        if url is None:
            url = os.environ.get("AGENT_JOBS_URL") or os.environ.get("AGENT_DATABASE_URL", "")
        self.db = Database(os.fspath(url))
        self.user = user
        self.store, self.checkpointer = self.db.store, self.db.checkpointer

    def for_user(self, user: str) -> Self:
        """Return another user's jobs, on the same connections."""
        other = copy.copy(self)
        other.user = user
        return other

    def close(self) -> None:
        """Close the connections, which those from `for_user` share. The jobs themselves go on."""
        self.db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def submit(
        self, prompt: str | Json, *, target: str = "", job_id: str = "", queue: str = DEFAULT_QUEUE, **settings: Any
    ) -> Job:
        """Queue a job, and return it without waiting for it to run.

        Args:
            prompt: Text, or a workflow's state; at most 20 million characters.
            target: A name among the worker's `targets`, or a workflow's file or module. Empty is the worker's own
                agent.
            job_id: Up to 100 letters, digits and `._:@+-`; by default a new id. Submitting the same request under it
                again gives the first job.
            queue: Which workers take it.
            **settings: Settings for this job, and `cwd`, which is by default the current folder.

        Raises:
            ConfigError: The prompt or id is not valid, the id is taken by a conversation or another request, or
                `api_key` is among the settings.
        """
        request = _request(prompt, target, settings)
        if job_id and await self.store.load(self.user, _checked_name(job_id)):
            same = sa.select(jobs.c.id).filter_by(owner=self.user, id=job_id)
            if not await asyncio.to_thread(self.db.rows, same):  # the job would take it for its own progress
                raise ConfigError(f"A conversation has the id {job_id}. Choose another for the job.")
        job_id = job_id or new_id()
        job = await asyncio.to_thread(self.create, job_id, queue, request)
        if (job.prompt, job.target) != (request["prompt"], target):
            raise ConfigError(f"The job {job_id} exists, with another request. Choose another id.")
        return job

    def create(self, job_id: str, queue: str, request: Json) -> Job:
        """Queue a job without the checks of `submit`, blocking meanwhile. Workers use it for schedules.

        Args:
            job_id: The job's id.
            queue: Which workers take it.
            request: Its "prompt", "target", "cwd" and "settings".

        Returns:
            The new job, or the one that already has this id.
        """
        row = {"owner": self.user, "id": job_id, "queue": queue, "request": request, "created": time.time()}
        insert = self.db.insert(jobs).on_conflict_do_nothing().returning(jobs)
        with self.db.transaction() as connection:
            if created := connection.execute(insert, row | {"status": "queued"}).first():
                self._enqueue(connection, created)
        return Job.of(created or self._row(job_id))

    def _enqueue(self, connection: sa.Connection, row: Any) -> None:
        options: EnqueueOptions = {"workflow_name": LEG, "queue_name": row.queue, "app_version": QUEUE_VERSION}
        self.db.dbos.enqueue_in_transaction(connection, options, row.owner, row.id, row.leg)

    def _row(self, job_id: str) -> Any:
        if not (rows := self.db.rows(jobs.select().filter_by(owner=self.user, id=job_id))):
            raise AgentError(f"There is no job {job_id}. `agent jobs list` shows them.")
        return rows[0]

    async def get(self, job_id: str) -> Job:
        """Return a job as it is now.

        Raises:
            AgentError: The user has no such job.
        """
        return Job.of(await asyncio.to_thread(self._row, job_id))

    async def recent(self, status: str = "", limit: int = 50) -> list[Job]:
        """Return up to `limit` jobs, newest first, and only those with `status` if that is given."""
        query = jobs.select().filter_by(owner=self.user, **{"status": status} if status else {})
        rows = await asyncio.to_thread(self.db.rows, query.order_by(jobs.c.created.desc()).limit(limit))
        return [Job.of(row) for row in rows]

    async def messages(self, job_id: str) -> list[Message]:
        """Return a job's conversation so far. It is empty for a job that is unknown or has not begun."""
        return [entry.data for entry in branch_of(await self.store.load(self.user, job_id)) if entry.kind == "message"]

    async def wait(self, job_id: str) -> Job:
        """Return a job once it has ended or paused. There is no time limit, even if no worker runs.

        It also waits for a database that is away.

        Raises:
            AgentError: The user has no such job.
        """
        delay = 0.02
        while True:
            with contextlib.suppress(Unreachable):
                if (job := await self.get(job_id)).status not in ACTIVE:
                    return job
            await asyncio.sleep(delay := min(delay * 1.5, 1.0))

    async def approve(self, job_id: str, answer: Any = True, *, call_id: str = "") -> Job:
        """Answer what a paused job waits for, and return it queued again.

        Args:
            job_id: The job.
            answer: True, False or an `Approval` for an approval; for a question, its answer.
            call_id: Which of `Job.pending` is meant. It is needed only if several wait.

        Raises:
            ConfigError: Nothing waits, or `call_id` does not pick a call that does.
            AgentError: There is no such job, or somebody else has just answered or cancelled it.
        """
        row = await asyncio.to_thread(self._row, job_id)
        waiting = [each.call_id for each in Job.of(row).pending]
        if not waiting:
            raise ConfigError(f"The job {job_id} waits for no answer: it is {row.status}.")
        if not (call_id in waiting or (len(waiting) == 1 and not call_id)):
            raise ConfigError(f"Name one of the calls that wait: {', '.join(waiting)}.")
        return await self._answer(row, {call_id or waiting[0]: answer})

    async def answer(self, job_id: str, answers: Mapping[str, Any]) -> Job:
        """Answer several calls of a paused job at once, and return it queued again.

        Args:
            job_id: The job.
            answers: Answers as for `approve`, by the `call_id`s in `Job.pending`.

        Raises:
            ConfigError: `answers` is empty, or names a call that does not wait.
            AgentError: There is no such job, or somebody else has just answered or cancelled it.
        """
        row = await asyncio.to_thread(self._row, job_id)
        waiting = [each.call_id for each in Job.of(row).pending]
        if not answers or answers.keys() - waiting:
            raise ConfigError(f"The job {job_id} is {row.status}. Calls that wait: {', '.join(waiting) or 'none'}.")
        return await self._answer(row, answers)

    async def _answer(self, row: Any, answers: Mapping[str, Any]) -> Job:
        # By pause and not by call: a call may ask again, and a recovered job must not reuse the first yes.
        by_pause = {row.outcome["pauses"][call_id]: _storable(answer) for call_id, answer in answers.items()}
        return await asyncio.to_thread(self._requeue, row, by_pause)

    async def retry(self, job_id: str) -> Job:
        """Queue a failed or cancelled job to go on from where it stopped, and return it.

        Raises:
            ConfigError: The job has another status.
            AgentError: There is no such job, or somebody else has just changed it.
        """
        row = await asyncio.to_thread(self._row, job_id)
        if row.status not in ("failed", "cancelled"):
            raise ConfigError(f"The job {job_id} is {row.status}; only a failed or cancelled one can be retried.")
        return await asyncio.to_thread(self._requeue, row, row.answers)

    def _requeue(self, row: Any, answers: Json | None) -> Job:
        change = jobs.update().filter_by(owner=row.owner, id=row.id, leg=row.leg, status=row.status).returning(jobs)
        values = {"status": "queued", "leg": row.leg + 1, "attempts": 0, "answers": answers, "outcome": None}
        with self.db.transaction() as connection:
            if not (queued := connection.execute(change.values(values)).first()):
                raise AgentError(f"Somebody else has just answered or cancelled the job {row.id}.")
            self._enqueue(connection, queued)
        return Job.of(queued)

    async def cancel(self, job_id: str) -> Job:
        """Cancel a queued, running or paused job, and return it.

        From now on the job can record nothing, so it starts no further call. Its worker stops the one under way.

        Raises:
            ConfigError: The job is already done or has failed.
            AgentError: The user has no such job.
        """
        change = jobs.update().filter_by(owner=self.user, id=job_id).where(jobs.c.status.in_((*ACTIVE, "paused")))
        await asyncio.to_thread(self.db.rows, change.values(status="cancelled", token=None))
        if (job := await self.get(job_id)).status != "cancelled":
            raise ConfigError(f"The job {job_id} cannot be cancelled: it is {job.status}.")
        return job

    async def schedule(
        self,
        name: str,
        cron: str,
        prompt: str | Json,
        *,
        target: str = "",
        queue: str = DEFAULT_QUEUE,
        timezone: str | None = None,
        **settings: Any,
    ) -> None:
        """Submit a job at each time that `cron` names, while any worker runs.

        Args:
            name: Up to 100 letters, digits and `._:@+-`. Each job's id is this name and its time.
            cron: A cron expression, such as "0 9 * * 1-5".
            prompt: As for `submit`.
            target: As for `submit`.
            queue: As for `submit`.
            timezone: The zone of `cron`, such as "Europe/Paris"; by default UTC.
            **settings: As for `submit`.

        Raises:
            ConfigError: The name is taken, or an argument is not valid.
        """
        context = {"user": self.user, "name": name, "queue": queue, "request": _request(prompt, target, settings)}
        try:
            with self.db.explained():
                await self.db.dbos.create_schedule_async(
                    schedule_name=f"{self.user}/{_checked_name(name)}",
                    workflow_name=TICK,
                    schedule=cron,
                    context=context,
                    cron_timezone=timezone,
                )
        except dbos_errors.DBOSException as error:
            raise ConfigError(f"The schedule {name} was not added: {error.message}.") from None

    async def schedules(self) -> list[Json]:
        """Return the user's schedules, each with "name", "cron", "timezone", "prompt", "target", "cwd", "settings"."""
        with self.db.explained():
            found = await self.db.dbos.list_schedules_async(schedule_name_prefix=f"{self.user}/")
        return [
            {"name": each["context"]["name"], "cron": each["schedule"], "timezone": each["cron_timezone"] or "UTC"}
            | each["context"]["request"]
            for each in found
            if each["context"]["user"] == self.user
        ]

    async def unschedule(self, name: str) -> None:
        """Remove a schedule. The jobs that it has submitted stay.

        Raises:
            ConfigError: The user has no schedule called `name`.
        """
        if name not in (each["name"] for each in await self.schedules()):
            raise ConfigError(f"There is no schedule {name}.")
        await self.db.dbos.delete_schedule_async(f"{self.user}/{name}")

    async def has_worker(self, queue: str = DEFAULT_QUEUE) -> bool:
        """Return whether a worker with an unexpired lease serves `queue`."""
        query = workers.select().filter_by(queue=queue).where(workers.c.expires > self.db.now)
        return bool(await asyncio.to_thread(self.db.rows, query))


def _checked_name(name: str) -> str:
    if not re.fullmatch(r"[\w.:@+-]{1,100}", name):
        raise ConfigError(f"{name!r:.120} cannot name a job or schedule: use up to 100 letters, digits and ._:@+-")
    return name


def _request(prompt: str | Json, target: str, settings: Json) -> Json:
    text = prompt if isinstance(prompt, str) else json.dumps(to_json(prompt))
    if not text.strip() or len(text) > LARGEST_PROMPT:
        raise ConfigError("A job needs a prompt, of at most 20 million characters.")
    if settings.get("api_key"):
        raise ConfigError("A key is never stored with a job. Give it to the worker.")
    cwd = os.path.abspath(settings.pop("cwd", "."))
    return {"prompt": text, "target": target, "cwd": cwd, "settings": to_json(settings)}


def _storable(answer: Any) -> Any:
    if isinstance(answer, Approval) and answer.allowed and answer.arguments:
        return {EDITS: to_json(answer.arguments)}
    if isinstance(answer, Approval):
        return answer.allowed or (f"No: {answer.reason}" if answer.reason else False)
    return to_json(answer)
