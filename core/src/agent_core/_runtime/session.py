"""A session: one conversation, and the handle through which plugins act on it."""

from __future__ import annotations

import asyncio
import contextlib
import os
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from .._base.errors import AgentError, ConfigError
from .._base.events import ChildEvent, Event, MessageAdded, Notice, Pending, RunResult
from .._base.messages import Json, Message, ToolCall, Usage
from .._base.paths import cache_dir
from .._config.trust import digest
from .._contracts.models import DEFAULT_WINDOW, Model, ModelInfo, Request, model_info, send
from .._contracts.tools import Tool, ToolContext, ToolResult, as_tool
from .._contracts.ui import UI
from .._host.plugins import Plugins, describe
from .._permissions.policy import Policy, Restriction
from .._permissions.rules import parse_rules
from .attachments import File, mentioned_files, user_message
from .calls.batch import is_waiting
from .calls.gate import Approver, authorize, current_call, judge
from .calls.perform import perform
from .calls.toolbox import Toolbox, unwrap
from .commands import all_commands, dispatch, split_command
from .emitter import Emitter, Listener
from .inbox import Inbox
from .lifespans import Lifespans
from .log import Entry, Log, SessionInfo, SessionStore, branch_of, new_id
from .run.budget import Budget
from .run.loop import run
from .run.prompt import Prefix
from .run.structured import TOOL_NAME as OUTPUT_TOOL
from .services import Services, ServiceUser

if TYPE_CHECKING:
    from .._base.effects import Effect
    from .._config.settings import Settings
    from .._contracts.contributions import Command
    from .agent import Agent

T = TypeVar("T")
DEEPEST_CHILD = 16


class Session(ServiceUser):
    """Made by `agent.session()` or `session.child()`, and used with `async with`."""

    def __init__(
        self,
        agent: Agent,
        id: str | None = None,
        *,
        user: str = "local",
        name: str = "",
        parent: Session | None = None,
        tools: Iterable[Any] = (),
        ui: UI | None = None,
        approver: Approver | None = None,
        on_event: Listener | None = None,
        store: SessionStore | None = None,
        model: str | Model | None = None,
        **settings: Any,
    ) -> None:
        self.agent, self.user, self.name, self.parent = agent, user, name, parent
        self.id, self._may_exist = id or new_id(), bool(id)
        self.depth: int = parent.depth + 1 if parent else 0
        self.resumed = False  # whether the log had entries when it opened
        self.reloading = False  # lets a lifespan tell a reload from an end
        self.state: dict[str, Any] = {}  # for plugins, each under its own name; never stored
        kin = parent if parent and parent.agent is agent else None  # a child of another agent inherits only limits
        self.settings: Settings = (kin or agent).settings.child(settings)
        self.cwd, self.project = self.settings.cwd, self.settings.project
        self.policy: Policy = Policy(self.settings, parent.policy if parent else None)
        self.approver: Approver | None = approver or (parent and parent.approver) or agent.approver
        self.events = Emitter(self)
        self.ui: UI = ui or (parent.ui if parent else agent.ui) or UI(self.emit)
        self.inbox = Inbox()
        self.toolbox = Toolbox(self)
        self.prefix = Prefix(self)
        self.budget: Budget = self._new_budget()
        self._fixed_model: Model | None = kin._fixed_model if kin else agent.fixed_model
        self._lifespans = Lifespans(self)
        self._store = store
        self._budget_holders = 0
        self._run_lock = asyncio.Lock()
        if model:
            self.model = model
        if kin:
            self.toolbox.own |= {name: tool for name, tool in kin.toolbox.own.items() if name != OUTPUT_TOOL}
            self.policy.own_tools |= kin.policy.own_tools
        for tool in (*(() if kin else agent.tools), *tools):
            self.add_tool(tool)
        if on_event:
            self.subscribe(on_event)

    # Opening and closing

    async def __aenter__(self) -> Self:
        self.events.bind()
        self._open_services = await self.agent.open_services()
        await self._open_services.take_turn()
        self.approver = self.approver or self.find_service(Approver)
        self.agent.secrets.learn(self.settings)
        await self._open(await self._load(self.id, self._may_exist))
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.events.stop_streams()
        await self._close()

    async def switch(self, session_id: str | None = None) -> None:
        """Go on as another stored conversation, or a new one. Settings, rights and listeners stay."""
        log = await self._load(session_id or new_id(), bool(session_id))
        await self._close()
        self.inbox = Inbox()
        await self._open(log)

    async def reload(self) -> None:
        """Load plugins and settings anew. If that fails, all stays as it was."""
        old, new = (self.agent.settings, self.plugins), self.agent.load_again()
        self.reloading = True
        try:
            await self._reopen_with(*new)
            await self.tools()
            await self.commands()
            for (plugin, hook), error in self.plugins.broken_hooks.items():
                if plugin in old[1] and (plugin, hook) not in old[1].broken_hooks:
                    raise AgentError(f"the plugin {plugin} fails in {hook}: {error}")
        except Exception as error:
            await self._reopen_with(*old)
            raise ConfigError(f"Nothing was reloaded, because {describe(error)}") from error
        finally:
            self.reloading = False

    async def _reopen_with(self, settings: Settings, plugins: Plugins) -> None:
        await self._close()
        await self.agent.adopt(settings, plugins)
        self.settings = self.policy.settings = self.agent.settings.child({}, inherit=self.settings)
        self._open_services = await self.agent.open_services()
        await self._open(await self._load(self.id, True))

    async def _load(self, session_id: str, may_exist: bool) -> Log:
        info = SessionInfo(session_id, self.user, str(self.project), self.parent.id if self.parent else "")
        log = Log(self._store or (self.parent.log.store if self.parent else self.service(SessionStore)), info)
        if may_exist:
            await log.load()
        return log

    async def _open(self, log: Log) -> None:
        self.log, self.id, self.resumed = log, log.info.id, log.head is not None
        self.prefix.reset()
        if self.resumed:  # its history may name files there
            self._readable_spill_dir()
        try:
            await self._lifespans.enter()
            if self.agent.check_tool_names and not self.parent:
                await self.toolbox.check_names()
        except BaseException:
            await self._close()
            raise
        self.report_warnings()

    async def _close(self) -> None:
        await self._lifespans.exit()
        self.report_warnings()
        await self.events.drain()
        self.state.clear()

    # Running

    @property
    def running(self) -> bool:
        return self._run_lock.locked()

    @property
    def pending(self) -> tuple[Pending, ...]:
        """The calls that wait for `resume`."""
        return tuple(filter(is_waiting, self.log.unanswered()[2].values()))

    async def run(self, prompt: str | Message, *, files: Iterable[File] = (), output_type: Any = None) -> RunResult:
        """Send a prompt as it is, and work until the model answers or the run pauses."""
        message = prompt if isinstance(prompt, Message) else user_message(self, prompt, files)
        if not (message.text.strip() or message.attachments):
            raise ConfigError("The prompt is empty. Say what you want done.")
        return await self._run(message, {}, output_type)

    async def resume(
        self, answers: Mapping[str, Any] | None = None, *, output_type: Any = None, spent: Json | None = None
    ) -> RunResult:
        """Continue a run that paused or was cut off. `answers` maps each pending call's id to its answer.

        `spent`, shaped like `budget.spent()`, is what the limits count from, as after a crash.
        """
        waiting = [pending.call_id for pending in self.pending]
        if unknown := [call_id for call_id in answers or () if call_id not in waiting]:
            raise ConfigError(f"No call {unknown[0]} waits for an answer. Waiting: {', '.join(waiting) or 'none'}.")
        return await self._run(None, answers or {}, output_type, spent)

    async def submit(self, line: str, *, extra: str = "") -> RunResult:
        """Handle what a person typed: a slash command, or a prompt with `@paths`. `extra` is appended as it is."""
        files = await mentioned_files(self, line)
        prompt = await dispatch(self, *command) if (command := split_command(line)) else line
        if prompt is None:
            return RunResult(session_id=self.id)
        return await self.run("\n\n".join(filter(None, (prompt, extra))), files=files)

    def stream(self, prompt: str | Message, **options: Any) -> AsyncGenerator[Event, None]:
        """The events of `run`, ending with `RunEnded`. Leaving early cancels the run."""
        return self.events_of(lambda: self.run(prompt, **options))

    def events_of(self, start: Callable[[], Awaitable[RunResult]]) -> AsyncGenerator[Event, None]:
        """The same for any way to start a run, such as `lambda: session.resume(answers)`."""
        return self.events.stream(start, self._run_lock)

    async def _run(
        self, prompt: Message | None, answers: Mapping[str, Any], output_type: Any, spent: Json | None = None
    ) -> RunResult:
        if self.running and (context := current_call.get()) and context.session is self:
            raise AgentError("A tool cannot start a run of its own session. Use session.child() or follow_up().")
        async with self._run_lock:
            if prompt is None and self.pending and not spent:
                spent = next((entry.data for entry in reversed(self.entries("spent"))), None)
            self.budget = self._new_budget(spent)
            self.prefix.stale = True
            self.events.open_calls.clear()
            return await run(self, prompt, answers, output_type)

    def steer(self, text: str, origin: str = "") -> None:
        """Add a message before the next request. One from a person also skips the calls that have not started."""
        self.inbox.steering.append(user_message(self, text, origin=origin))

    def follow_up(self, text: str, origin: str = "") -> None:
        """Add a message once the model has finished."""
        self.inbox.follow_ups.append(user_message(self, text, origin=origin))

    def inform(self, text: str, origin: str) -> None:
        """Tell the model something with the next request, without causing one."""
        self.inbox.context.append(user_message(self, self.mask(text), origin=origin))

    # The log

    @property
    def messages(self) -> Sequence[Message]:
        """The current branch as the model sees it, with a summary in place of what it stands for."""
        return self.log.messages

    @property
    def usage(self) -> Usage:
        """All that this conversation and its children have spent."""
        return self.log.usage

    async def add(self, message: Message) -> Entry:
        entry = await self.log.append("message", message)
        if message.usage and self.parent:
            await self.parent._record_usage(message.usage)
        self.emit(MessageAdded(message))
        return entry

    async def append(self, kind: str, data: Any) -> Entry:
        """Store a plugin's JSON data. The kind "summary" takes {"text", "keep_from": an entry's id or None}."""
        entry = await self.log.append(kind, data)
        if kind == "summary":
            await self.rebuild()
        return entry

    def entries(self, kind: str | None = None) -> list[Entry]:
        """The current branch, less the messages that a summary stands for."""
        return [entry for entry in self.log.window if kind in (None, entry.kind)]

    async def history(self) -> list[Entry]:
        """The whole current branch, from the store."""
        return branch_of(await self.log.tree(), self.log.head) if self.log.head else []

    async def move_to(self, entry_id: str | None) -> None:
        """Continue after that entry, or from the very start. Nothing is deleted."""
        await self.log.move_to(entry_id)
        self.prefix.reset()

    async def _record_usage(self, usage: Usage) -> None:
        await self.log.append("usage", usage)
        if self.parent:
            await self.parent._record_usage(usage)

    # The model

    @property
    def model(self) -> Model:
        """Assign a name or a `Model` to change it."""
        return self._fixed_model or self.resolve_model(self.settings["model"])

    @model.setter
    def model(self, model: str | Model) -> None:
        self._fixed_model = None if isinstance(model, str) else model
        self.settings["model"] = model if isinstance(model, str) else None

    def resolve_model(self, name: str) -> Model:
        return self._services.model(name, self.settings)

    def model_info(self, model: Model | None = None) -> ModelInfo:
        return model_info(self, model or self.model)

    async def context_window(self, model: Model | None = None) -> int:
        model = model or self.model
        known = self.settings["model_context_length"] or await model.context_window(self)
        return known or self.model_info(model).context_window or DEFAULT_WINDOW

    def request(self) -> Request:
        """The request for the conversation as it stands."""
        settings, prefix = self.settings, self.prefix
        options = (settings["temp"], settings["max_tokens"], settings["stream"])
        return Request(self.model, prefix.system, tuple(self.messages), prefix.tools, *options, emit=self.emit)

    def refresh(self) -> None:
        """Ask for the prompt sections again before the next request; changes arrive as a message."""
        self.prefix.stale = True

    async def rebuild(self) -> None:
        """Build the system prompt and tool list anew, at the price of the provider's cache."""
        self.prefix.reset()
        with contextlib.suppress(ConfigError):  # with no model yet, the next step builds it or says why not
            await self.prefix.update(self.model)

    async def complete(
        self, prompt: str | Sequence[Message], *, system: str = "", model: str | Model | None = None, **options: Any
    ) -> Message:
        """Ask a model once: charged, but outside the history. `options` are fields of `Request`."""
        messages = [user_message(self, prompt)] if isinstance(prompt, str) else prompt
        chosen = self.resolve_model(model) if isinstance(model, str) else model or self.model
        self._renew_idle_budget()
        options = {"purpose": "side", "stream": self.settings["stream"]} | options
        reply = await send(self, Request(chosen, system, messages, **options))
        await self._record_usage(reply.usage or Usage())
        return reply

    def _new_budget(self, spent: Json | None = None) -> Budget:
        return Budget(self.settings, self.parent.budget if self.parent else None, spent)

    @contextlib.contextmanager
    def one_budget(self) -> Iterator[None]:
        """Outside a run, each call, completion and child has a budget of its own. In this block they share one."""
        self._renew_idle_budget()
        self._budget_holders += 1
        try:
            yield
        finally:
            self._budget_holders -= 1

    def _renew_idle_budget(self) -> None:
        if not (self.running or self._budget_holders):  # the last run's spending must not block a command
            self.budget = self._new_budget()

    # Tools and rights

    async def tools(self) -> Mapping[str, Tool]:
        """The tools that are not wholly refused, deferred ones included."""
        tools = await self.toolbox.refresh()
        self.report_warnings()
        return tools

    async def commands(self) -> Mapping[str, Command]:
        return await all_commands(self)

    def add_tool(self, candidate: Any, *, grant: bool = True) -> Callable[[], None]:
        """Add a tool to this session alone, by default with a bare grant. Returns a function that removes it."""
        tool = as_tool(candidate)
        self.toolbox.own[tool.name] = tool
        if grant:
            self.policy.own_tools.add(tool.name)

        def remove() -> None:
            self.toolbox.own.pop(tool.name, None)
            self.policy.own_tools.discard(tool.name)

        return remove

    async def call_tool(
        self,
        name: str,
        arguments: Json | None = None,
        *,
        approved: bool | Iterable[str] = False,
        resumed: Pending | None = None,
        answer: Any = None,
    ) -> ToolResult:
        """Call a tool through the gate, outside the history.

        `approved` is True if a person asked for this call, or the `asked` of an `ApprovalPause` that got a yes.
        `resumed` and `answer` go to a tool that had paused.
        """
        await self.toolbox.refresh()
        self._renew_idle_budget()
        context = ToolContext(self, unwrap(ToolCall(f"call_{new_id()}", name, arguments or {})), resumed, answer)
        context.preapproved = approved is True
        if outer := current_call.get():
            context.approved = outer.approved
        if not isinstance(approved, bool):
            context.approved.update(approved)
        return await perform(context)

    async def authorize(self, *effects: Effect) -> None:
        """Pass effects found on the way through the gate, asking if need be. Raises `Refused`."""
        await authorize(self, effects)

    def permits(self, effect: Effect) -> bool:
        """Whether the effect would run with no question. For filtering, and safe in a thread."""
        return judge(self, effect).action == "run"

    def restrict(
        self, *deny: str, allow: Iterable[str] | None = None, read_only: bool = False, reason: str = ""
    ) -> Callable[[], None]:
        """Narrow the rights of this session and its children. Returns a function that lifts the restriction."""
        limit = Restriction(parse_rules(deny), None if allow is None else parse_rules(allow), read_only, reason)
        self.policy.restrictions.append(limit)
        return lambda: self.policy.restrictions.remove(limit) if limit in self.policy.restrictions else None

    def child(self, name: str, id: str | None = None, *, agent: Agent | None = None, **options: Any) -> Session:
        """A conversation of its own that shares this one's budget and has at most its rights."""
        if self.depth >= DEEPEST_CHILD:
            raise AgentError(f"Sessions nest at most {DEEPEST_CHILD} deep.")
        self._renew_idle_budget()
        child = Session(agent or self.agent, id, user=self.user, name=name, parent=self, **options)
        call_id = context.call.id if (context := current_call.get()) else ""
        child.subscribe(lambda event: self.emit(ChildEvent(name, call_id, event)))
        return child

    # Surroundings

    @property
    def plugins(self) -> Plugins:
        return self.agent.plugins

    def emit(self, event: Event) -> None:
        self.events.emit(event)

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        """Returns a function that unsubscribes."""
        self.events.listeners.append(listener)
        return lambda: self.events.listeners.remove(listener)

    def report_warnings(self) -> None:
        for text in self.agent.unreported_warnings():
            self.emit(Notice(text))

    async def call_hook(self, hook: str, **arguments: Any) -> list[Any]:
        """Call a plugin's own hook, with this session as `session`. Returns the results that are not None."""
        return await self.plugins.call(hook, session=self, **arguments)

    @property
    def _services(self) -> Services:
        return self._open_services

    def resolve(self, path: str | os.PathLike[str]) -> Path:
        """The real path that the gate judges."""
        return Path(os.path.realpath(os.path.join(self.cwd, os.path.expanduser(path))))

    def mask(self, value: T) -> T:
        masked: T = self.agent.secrets.mask(value)
        return masked

    def child_env(self) -> dict[str, str]:
        """The environment for a child process: ours, less provider keys."""
        return self.agent.secrets.child_env(self.settings["pass_env"])

    @property
    def spill_dir(self) -> Path:
        """A private folder for long output, which the model may read."""
        from ..kit.files import private_dir

        return private_dir(self._readable_spill_dir())

    def _readable_spill_dir(self) -> Path:
        folder = cache_dir() / "spill" / digest(f"{self.user}\0{self.id}".encode())[:16]
        self.policy.allow_reading(folder)
        return folder
