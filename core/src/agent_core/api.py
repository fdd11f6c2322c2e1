"""The public names. Plugins import these from `agent_core`, and helpers from `agent_core.kit`."""

from .agent import Agent
from .attachments import attach, media_type_of, mentioned_files, user_message
from .awaiting import cancel_and_wait, cancel_on_signals, in_thread, resolve
from .commands import first_word, split_command
from .contributions import ArtifactStore, Command, Flag, Frontend, PromptSection, Service, Subcommand, command
from .discovery import plugin_name
from .effects import CommandParser, Effect, is_private_host, is_secret_path, runs_as_code
from .errors import (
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
from .events import (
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
from .execution import Executor, Launch, Process
from .gate import Approval, ApprovalPause, ApprovalRequest, Approver, pause_for_approval
from .hookspecs import hookimpl, hookspec
from .log import Entry, MemoryStore, SessionInfo, SessionStore, branch_of, new_id
from .messages import Attachment, Json, Message, ToolCall, Usage, to_json, valid_history
from .models import Model, ModelCatalog, ModelInfo, Provider, Request, estimate_tokens
from .paths import cache_dir, config_dir, data_dir
from .plugins import PluginInfo, describe, lazy_names
from .schemas import Shape
from .secrets import MASK
from .session import Session
from .settings import Setting, Settings
from .toolbox import parse_call, unwrap
from .tools import Tool, ToolContext, ToolResult, as_tool, tool
from .ui import UI, format_table, printable
from .version import describe_version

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
