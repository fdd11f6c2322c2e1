"""The public names. Plugins import these from `agent_core`, and helpers from `agent_core.kit`."""

from ._base.awaiting import cancel_and_wait, cancel_on_signals, in_thread, resolve
from ._base.effects import CommandParser, Effect, is_private_host, is_secret_path, runs_as_code
from ._base.errors import (
    AgentError,
    ConfigError,
    LimitExceeded,
    ProviderError,
    Refused,
    StoreError,
    Suspend,
    ToolError,
    suggestion,
)
from ._base.events import (
    ChildEvent,
    Event,
    MessageAdded,
    Notice,
    Pending,
    Printed,
    ReasoningDelta,
    Retrying,
    RunEnded,
    RunResult,
    RunStarted,
    StepEnded,
    StepStarted,
    TextDelta,
    ToolEnded,
    ToolProgress,
    ToolStarted,
)
from ._base.messages import Attachment, Json, Message, ToolCall, Usage, to_json, valid_history
from ._base.paths import cache_dir, config_dir, data_dir
from ._base.schemas import Shape
from ._base.version import describe_version
from ._config.secrets import MASK
from ._config.settings import Setting, Settings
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
from ._contracts.executor import Executor, Launch, Process
from ._contracts.hookspecs import hookimpl, hookspec
from ._contracts.models import Model, ModelCatalog, ModelInfo, Request, estimate_tokens
from ._contracts.providers import Endpoint, Provider, WireProtocol
from ._contracts.tools import Tool, ToolContext, ToolResult, as_tool, tool
from ._contracts.ui import UI, format_table, printable
from ._host.discovery import plugin_name
from ._host.plugins import PluginInfo, describe, lazy_names
from ._runtime.agent import Agent
from ._runtime.attachments import attach, media_type_of, mentioned_files, user_message
from ._runtime.calls.gate import Approval, ApprovalPause, ApprovalRequest, Approver, pause_for_approval
from ._runtime.calls.toolbox import parse_call, unwrap
from ._runtime.commands import first_word, split_command
from ._runtime.log import Entry, MemoryStore, SessionInfo, SessionStore, branch_of, new_id
from ._runtime.session import Session

__all__ = [
    "MASK",
    "UI",
    "Agent",
    "AgentError",
    "Approval",
    "ApprovalPause",
    "ApprovalRequest",
    "Approver",
    "ArtifactStore",
    "Attachment",
    "ChildEvent",
    "Command",
    "CommandParser",
    "ConfigError",
    "Effect",
    "Endpoint",
    "Entry",
    "Event",
    "Executor",
    "Flag",
    "Frontend",
    "Json",
    "Launch",
    "LimitExceeded",
    "MemoryStore",
    "Message",
    "MessageAdded",
    "Model",
    "ModelCatalog",
    "ModelInfo",
    "Notice",
    "Pending",
    "PluginInfo",
    "Printed",
    "Process",
    "PromptSection",
    "Provider",
    "ProviderError",
    "ReasoningDelta",
    "Refused",
    "Request",
    "Retrying",
    "RunEnded",
    "RunResult",
    "RunStarted",
    "Service",
    "Session",
    "SessionInfo",
    "SessionStore",
    "Setting",
    "Settings",
    "Shape",
    "StepEnded",
    "StepStarted",
    "StoreError",
    "Subcommand",
    "Suspend",
    "TextDelta",
    "Tool",
    "ToolCall",
    "ToolContext",
    "ToolEnded",
    "ToolError",
    "ToolProgress",
    "ToolResult",
    "ToolStarted",
    "Usage",
    "WireProtocol",
    "as_tool",
    "attach",
    "branch_of",
    "cache_dir",
    "cancel_and_wait",
    "cancel_on_signals",
    "command",
    "config_dir",
    "data_dir",
    "describe",
    "describe_version",
    "estimate_tokens",
    "first_word",
    "format_table",
    "hookimpl",
    "hookspec",
    "in_thread",
    "is_private_host",
    "is_secret_path",
    "lazy_names",
    "media_type_of",
    "mentioned_files",
    "new_id",
    "parse_call",
    "pause_for_approval",
    "plugin_name",
    "printable",
    "resolve",
    "runs_as_code",
    "split_command",
    "suggestion",
    "to_json",
    "tool",
    "unwrap",
    "user_message",
    "valid_history",
]
