"""From a queued conversation, through the reviewer and the gates, to a person's decision."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from agent_core import UI, Agent, ConfigError, MemoryStore, Session, SessionStore, branch_of, describe_error
from agent_plugin_skills import find_skills

from . import gates, trial
from .library import WAITING, Finding, Job, Library, Revision
from .reviewer import MOST_PROPOSALS, Draft, review
from .transcript import transcript


class Evolution:
    """Reviews one user's conversations for skills to learn, and records a person's decisions on them.

    Args:
        agent: Gives the project, the settings and the reviewing model.
        user: Whose learned skills.
        actor: Who the audit log names for decisions; by default `user`.

    Attributes:
        errors: Why reviews made through this object have failed.

    Raises:
        ConfigError: The agent lacks the plugin evolution or skills.
    """

    def __init__(self, agent: Agent, user: str = "local", actor: str = "") -> None:
        if "evolution" not in agent.settings.declared or "skills" not in agent.plugins:
            raise ConfigError("Evolution needs the plugins evolution and skills. Enable both.")
        self._agent, self._user, self._actor = agent, user, actor or user
        self._project = str(agent.settings.project)
        self.errors: list[str] = []  # of the reviews that failed

    @contextmanager
    def _library(self) -> Iterator[Library]:
        with closing(Library(self._user)) as library:
            yield library

    def revisions(self, *statuses: str) -> list[Revision]:
        """Return the revisions that have one of `statuses`, or all if none is given, oldest first."""
        with self._library() as library:
            return library.revisions(*statuses)

    def find(self, name: str) -> Revision:
        """Return the revision that a person means by `name`.

        Args:
            name: An id, the start of an id, or a skill's name: its waiting revision, or else its active one.

        Raises:
            ConfigError: None matches, or several do.
        """
        with self._library() as library:
            return library.find(name)

    def audit(self) -> list[tuple[float, str, str, str, str]]:
        """Return the audit log as `(time, actor, action, subject, note)`, oldest first."""
        with self._library() as library:
            return library.audit()

    async def approve(self, name: str, note: str = "", force: bool = False) -> Revision:
        """Publish a waiting revision. If an evaluation set is configured and not yet passed, that runs first.

        Args:
            name: The revision, as for `find`.
            note: A remark for the audit log.
            force: Skip the evaluation and override a hold. It never overrides a rejection.

        Returns:
            The revision, now active.

        Raises:
            ConfigError: It is not found or waits for no decision; or, without `force`, a gate holds it or the skill has
                changed since it was written.
        """
        with self._library() as library:
            revision = library.find(name)
            if revision.status in WAITING and not force:
                await self._evaluate(library, revision)
            return library.approve(revision.id, self._actor, note, force)

    def reject(self, name: str, note: str = "") -> Revision:
        """Turn down a waiting revision, and return it.

        Args:
            name: The revision, as for `find`.
            note: A remark for the audit log.

        Raises:
            ConfigError: It is not found, or waits for no decision.
        """
        with self._library() as library:
            return library.reject(library.find(name).id, self._actor, note)

    def rollback(self, skill: str, to: str = "", note: str = "") -> Revision | None:
        """Go back to an earlier version of a learned skill.

        Args:
            skill: The skill's name.
            to: An archived revision of it; by default the one that the active one replaced.
            note: A remark for the audit log.

        Returns:
            The revision that is now active, or None if there was no earlier one and the skill is withdrawn.

        Raises:
            ConfigError: `to` is no earlier version of the skill or, without `to`, the skill is not active.
        """
        with self._library() as library:
            return library.rollback(gates.slug(skill), to, self._actor, note)

    async def review(self, conversation: str = "") -> list[Revision]:
        """Have the model review the conversations that are queued for this project. Nothing is published.

        A review that fails adds to `errors`, and is tried again by later calls, three times in all.

        Args:
            conversation: The whole id of a stored conversation to queue first.

        Returns:
            The new revisions, including those that a gate rejected.

        Raises:
            ConfigError: There is no such conversation.
        """
        made: list[Revision] = []
        with self._library() as library:
            if conversation:
                await self._enqueue_stored(library, conversation)
            last = 0
            while job := library.take(self._project, last):
                last = job.id
                try:
                    made += await self._review(library, job)
                except Exception as error:
                    self.errors.append(self._agent.secrets.mask(describe_error(error)))
                    library.release(job, self.errors[-1])
                except BaseException:
                    library.release(job)
                    raise
            for revision in library.revisions("pending_eval"):
                if trial.NOT_RUN in revision.gates and revision.project == self._project:
                    await self._evaluate(library, revision)
            return [library.get(each.id) for each in made]

    async def _enqueue_stored(self, library: Library, conversation: str) -> None:
        await self._agent.open()
        entries = branch_of(await self._agent.service(SessionStore).load(self._user, conversation))
        if not (messages := [entry.data for entry in entries if entry.kind == "message"]):
            raise ConfigError(f"There is no conversation {conversation}. Give a whole id from `agent sessions list`.")
        unfinished = messages[-1].role != "assistant" or bool(messages[-1].calls)
        library.enqueue(conversation, self._project, self._agent.secrets.mask(transcript(messages)), unfinished)

    async def _review(self, library: Library, job: Job) -> list[Revision]:
        # Not a conversation of the user's: it is not stored or reviewed, and starts none of their hooks.
        quiet: dict[str, Any] = {"hooks": {}} if "hooks" in self._agent.settings.declared else {}
        options = {"user": self._user, "store": MemoryStore(), "ui": UI(), "evolution": False, **quiet}
        async with self._agent.session(name="evolution", on_event=lambda event: None, **options) as session:
            learned = {each.skill: each for each in library.revisions("active")}
            managed = library.folder.resolve()
            others = [skill.name for skill in await find_skills(session) if skill.folder.parent != managed]
            texts = {name: each.text for name, each in learned.items() if each.text}
            reviewed = await review(session, job.transcript, texts, others)
            proposals: list[Draft | str] = [*reviewed.skills, *reviewed.updates, *reviewed.deletions]
            made = [self._propose(library, session, job, each, learned, others) for each in proposals[:MOST_PROPOSALS]]
            outcome = f"{len(made)} proposed" if made else gates.redact(session, reviewed.skip_reason) or "nothing new"
            library.finish(job, f"{outcome[:300]} ({session.log.usage.total_tokens:,} tokens)")
        return made

    def _propose(
        self,
        library: Library,
        session: Session,
        job: Job,
        proposal: Draft | str,
        learned: dict[str, Revision],
        others: list[str],
    ) -> Revision:
        published = [name for name, each in learned.items() if each.text]
        if isinstance(proposal, str):
            name, text = gates.slug(proposal), ""
            unknown = Finding("form", "rejected", "Only a learned skill can be removed.")
            findings = [Finding("form", "passed") if name in published else unknown]
        else:
            name = gates.slug(proposal.name)
            waiting = [each.skill for each in library.revisions(*WAITING)]
            name = gates.twin_of(name, published) or gates.twin_of(name, waiting) or name
            text = proposal.as_skill(name)
            findings = [gates.form(name, proposal, text)]
            if findings[0].verdict == "passed":  # which also bounds the size of what the next one parses
                findings.append(gates.commands(session, text))
            findings.append(gates.secrets(session, f"{text}\n{proposal.name} {proposal.description}"))
        findings.append(gates.duplicates(name, text, library.revisions(), () if name in published else others))
        if job.failed:
            findings.append(Finding("outcome", "held", "The conversation ended in a failure."))
        if trial.eval_set(self._agent) and all(each.verdict != "rejected" for each in findings):
            findings.append(trial.NOT_RUN)
        replaces = learned[name].id if name in learned else ""
        name, text = gates.redact(session, name), gates.redact(session, text[: 2 * gates.LONGEST_SKILL])
        return library.add(name, text, replaces, (job.conversation, self._project), findings)

    async def _evaluate(self, library: Library, revision: Revision) -> None:
        passed = any(each.gate == trial.GATE and each.verdict == "passed" for each in revision.gates)
        if (cases := trial.eval_set(self._agent)) and not passed:
            library.regate(revision.id, await trial.measure(self._agent, cases, library.folder, revision))
