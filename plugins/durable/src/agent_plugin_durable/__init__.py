"""Agents and workflows as jobs that survive crashes. Its names load on first use."""

from importlib import import_module
from typing import TYPE_CHECKING

from agent_core import Setting, Subcommand, hookimpl

if TYPE_CHECKING:
    from .jobs import Jobs as Jobs
    from .records import Job as Job
    from .worker import Worker as Worker
else:

    def __getattr__(name):
        if module := {"Job": ".records", "Jobs": ".jobs", "Worker": ".worker"}.get(name):
            return getattr(import_module(module, __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


@hookimpl
def register_settings() -> list[Setting]:
    return [Setting("jobs_url", str, "", "PostgreSQL URL or SQLite file that holds the jobs.", secret=True)]


@hookimpl
def register_cli() -> list[Subcommand]:
    return [
        Subcommand("jobs", "agent_plugin_durable.cli:app", "Submit, schedule, approve and cancel durable jobs."),
        Subcommand("worker", "agent_plugin_durable.cli:worker", "Run jobs from the queue."),
    ]
