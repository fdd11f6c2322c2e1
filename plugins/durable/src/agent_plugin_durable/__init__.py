"""Agents and workflows as jobs that survive crashes. Its names load on first use."""

from typing import TYPE_CHECKING

from agent_core import EntryKind, Setting, Subcommand, hookimpl, lazy_names

if TYPE_CHECKING:
    from .jobs import Jobs
    from .records import Job
    from .worker import Worker
else:
    __getattr__ = lazy_names(__name__, jobs=["Jobs"], records=["Job"], worker=["Worker"])

__all__ = ["Job", "Jobs", "Worker"]


CALL_ENTRY = EntryKind("job_call")
LIMIT_ENTRY = EntryKind("job_limit")


JOBS_URL = Setting(
    "jobs_url", str, "", "PostgreSQL URL or SQLite file that holds the jobs; by default database_url.", secret=True
)


@hookimpl
def register_settings() -> list[Setting[object]]:
    return [JOBS_URL]


@hookimpl
def register_cli() -> list[Subcommand]:
    return [
        Subcommand("jobs", "agent_plugin_durable.cli:app", "Submit, schedule, approve and cancel durable jobs."),
        Subcommand("worker", "agent_plugin_durable.cli:worker", "Run jobs from the queue."),
    ]


@hookimpl
def register_entry_kinds() -> list[EntryKind]:
    return [CALL_ENTRY, LIMIT_ENTRY]
