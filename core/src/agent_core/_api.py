"""The public names. Plugins import these from `agent_core`, and helpers from its `kit`, `wire` and `testing`."""

from ._base.awaiting import cancel_and_wait, cancel_on_signals, in_thread, resolve
from ._base.calls import parse_call, unwrap_call
from ._base.effects import Effect, EffectKind, is_private_host
from ._base.errors import (
    AgentError,
    Blocked,
    ConfigError,
    Conflict,
    LimitExceeded,
    ProviderError,
    Refused,
    StoreError,
    Suspend,
    ToolError,
    check_version,
    describe_error,
    suggestion,
)
from ._base.events import (
    ArgumentsDelta,
    ChildEvent,
    Event,
    MessageAdded,
    Notice,
    PartialOutput,
    Printed,
    ReasoningDelta,
    Retrying,
    RunEnded,
    RunStarted,
    StepEnded,
    StepStarted,
    TextDelta,
    ToolEnded,
    ToolProgress,
    ToolStarted,
)
from ._base.lazy import lazy_names
from ._base.messages import Attachment, Json, Message, Outcome, ToolCall, Usage, to_json, valid_history
from ._base.paths import cache_dir, config_dir, data_dir
from ._base.results import Pending, RunResult, Status, ToolResult
from ._base.schemas import DeclaredType
from ._base.text import first_word, format_table, printable, split_command
from ._base.version import describe_version
from ._config import core_settings
from ._config.secrets import MASK, Secrets
from ._config.setting import Setting
from ._config.settings import Origin, Settings
from ._config.trust import Trust
from ._contracts.approvals import Approval, ApprovalPause, ApprovalRequest, Approver, pause_for_approval
from ._contracts.behaviour import Guard
from ._contracts.contributions import (
    ArtifactStore,
    Command,
    Flag,
    Frontend,
    PromptSection,
    Service,
    Subcommand,
    command,
)
from ._contracts.documents import DocumentPart, DocumentReader, Sheet
from ._contracts.executor import CommandParser, Confiner, Executor, Launch, Process
from ._contracts.hookspecs import hookimpl, hookspec
from ._contracts.instructions import InstructionFile
from ._contracts.log import (
    Entry,
    EntryKind,
    ExclusiveStore,
    MemoryStore,
    SessionInfo,
    SessionStore,
    Writer,
    branch_of,
    new_id,
)
from ._contracts.models import THINKING_LEVELS, Model, ModelCatalog, ModelInfo, PriceTier, Request, estimate_tokens
from ._contracts.policy import ExemptFolder, RuleAlias, SensitivePath, TrustedFile
from ._contracts.providers import Endpoint, Provider, WireProtocol
from ._contracts.rules import Rule
from ._contracts.runner import Runner, Turn
from ._contracts.tools import Tool, ToolContext, ToolOptions, as_tool, tool
from ._contracts.ui import UI
from ._host.discovery import plugin_name
from ._host.plugins import Implementation, PluginInfo, Plugins
from ._permissions.policy import Restriction, Verdict
from ._permissions.rights import Rights
from ._runtime.agent import Agent
from ._runtime.attachments import attach, media_type_of, mentioned_files, user_message
from ._runtime.calls.toolbox import Toolbox
from ._runtime.emitter import Events
from ._runtime.inbox import Inbox
from ._runtime.log import Log
from ._runtime.run.budget import Budget
from ._runtime.run.models import Models
from ._runtime.run.prompt import SystemPrompt
from ._runtime.session import Session
from ._runtime.workspace import Workspace

__all__ = [
    "MASK",
    "THINKING_LEVELS",
    "UI",
    "Agent",
    "AgentError",
    "Approval",
    "ApprovalPause",
    "ApprovalRequest",
    "Approver",
    "ArgumentsDelta",
    "ArtifactStore",
    "Attachment",
    "Blocked",
    "Budget",
    "ChildEvent",
    "Command",
    "CommandParser",
    "ConfigError",
    "Confiner",
    "Conflict",
    "DeclaredType",
    "DocumentPart",
    "DocumentReader",
    "Effect",
    "EffectKind",
    "Endpoint",
    "Entry",
    "EntryKind",
    "Event",
    "Events",
    "ExclusiveStore",
    "Executor",
    "ExemptFolder",
    "Flag",
    "Frontend",
    "Guard",
    "Implementation",
    "Inbox",
    "InstructionFile",
    "Json",
    "Launch",
    "LimitExceeded",
    "Log",
    "MemoryStore",
    "Message",
    "MessageAdded",
    "Model",
    "ModelCatalog",
    "ModelInfo",
    "Models",
    "Notice",
    "Origin",
    "Outcome",
    "PartialOutput",
    "Pending",
    "PluginInfo",
    "Plugins",
    "PriceTier",
    "Printed",
    "Process",
    "PromptSection",
    "Provider",
    "ProviderError",
    "ReasoningDelta",
    "Refused",
    "Request",
    "Restriction",
    "Retrying",
    "Rights",
    "Rule",
    "RuleAlias",
    "RunEnded",
    "RunResult",
    "RunStarted",
    "Runner",
    "Secrets",
    "SensitivePath",
    "Service",
    "Session",
    "SessionInfo",
    "SessionStore",
    "Setting",
    "Settings",
    "Sheet",
    "Status",
    "StepEnded",
    "StepStarted",
    "StoreError",
    "Subcommand",
    "Suspend",
    "SystemPrompt",
    "TextDelta",
    "Tool",
    "ToolCall",
    "ToolContext",
    "ToolEnded",
    "ToolError",
    "ToolOptions",
    "ToolProgress",
    "ToolResult",
    "ToolStarted",
    "Toolbox",
    "Trust",
    "TrustedFile",
    "Turn",
    "Usage",
    "Verdict",
    "WireProtocol",
    "Workspace",
    "Writer",
    "as_tool",
    "attach",
    "branch_of",
    "cache_dir",
    "cancel_and_wait",
    "cancel_on_signals",
    "check_version",
    "command",
    "config_dir",
    "core_settings",
    "data_dir",
    "describe_error",
    "describe_version",
    "estimate_tokens",
    "first_word",
    "format_table",
    "hookimpl",
    "hookspec",
    "in_thread",
    "is_private_host",
    "lazy_names",
    "media_type_of",
    "mentioned_files",
    "new_id",
    "parse_call",
    "pause_for_approval",
    "plugin_name",
    "printable",
    "resolve",
    "split_command",
    "suggestion",
    "to_json",
    "tool",
    "unwrap_call",
    "user_message",
    "valid_history",
]
