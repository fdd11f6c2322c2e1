"""The core's own settings, to read with their types: `session.settings[core_settings.MAX_STEPS]`."""

from .setting import Setting

MODEL = Setting("model", str, "", "Model, as NAME or PROVIDER/NAME.", env=("OPENAI_MODEL",))
API_URL = Setting(
    "api_url", str, "", "Base URL of the model's API.", env=("OPENAI_BASE_URL", "OPENAI_BASE", "OPENAI_API_BASE")
)
API_KEY = Setting("api_key", str, "", "API key.", env=("OPENAI_API_KEY", "OPENAI_KEY"), secret=True)
PROTOCOL = Setting("protocol", str, "", "Wire protocol: openai, or one that a plugin adds.")
API_KEYS = Setting("api_keys", dict, None, "Keys by provider name.", secret=True, merge=True)
MODEL_OPTIONS = Setting("model_options", dict, None, "Request fields by model pattern; null removes one.", merge=True)
TEXT_TOOL_CALLS = Setting(
    "text_tool_calls", bool, False, "Describe tools in the prompt, for a model with no tool calling."
)
TEMP = Setting("temp", float, None, "Sampling temperature.")
MAX_TOKENS = Setting("max_tokens", int, None, "Most tokens in one reply.", minimum=1)
STREAM = Setting("stream", bool, True, "Stream replies.")
MODEL_CONTEXT_LENGTH = Setting(
    "model_context_length", int, None, "Context window in tokens.", env=("MODEL_CONTEXT_LENGTH",), minimum=1
)
INPUT_PRICE = Setting("input_price", float, None, "Dollars per million input tokens.")
OUTPUT_PRICE = Setting("output_price", float, None, "Dollars per million output tokens.")
MODEL_INFO = Setting("model_info", dict, None, "Limits, abilities and prices by model pattern.", merge=True)
MAX_RETRIES = Setting(
    "max_retries", int, None, "Retries of a failed model request; unset, 4, or 8 for a rate limit or an overload."
)
RETRY_DELAY = Setting("retry_delay", float, 0.5, "Seconds before the first retry; it doubles each time.")
IDLE_TIMEOUT = Setting("idle_timeout", float, 300.0, "Seconds that a reply may stay silent.", minimum=0.01)
MAX_STEPS = Setting("max_steps", int, 500, "Most model requests in one run.", minimum=1, restricts=True)
MAX_TOOL_CALLS = Setting("max_tool_calls", int, None, "Most tool calls in one run.", restricts=True)
MAX_TOTAL_TOKENS = Setting(
    "max_total_tokens", int, None, "Most input and output tokens in one run.", minimum=1, restricts=True
)
MAX_COST = Setting("max_cost", float, None, "Most dollars for one run.", restricts=True)
MAX_SECONDS = Setting("max_seconds", float, None, "Most seconds for one run.", restricts=True)
MAX_REPEATS = Setting(
    "max_repeats", int, 5, "Stop when the model asks for the same calls this often in a row.", minimum=2
)
MAX_PARALLEL_TOOLS = Setting("max_parallel_tools", int, 10, "Most calls of one reply that run at once.", minimum=1)
SYSTEM_PROMPT = Setting(
    "system_prompt", str, "", "Text or a file that replaces the base prompt.", path=True, terminal_only=True
)
APPEND_SYSTEM_PROMPT = Setting(
    "append_system_prompt",
    list,
    None,
    "Text or a file to add to the system prompt.",
    merge=True,
    commas=False,
    path=True,
    terminal_only=True,
)
CONTEXT_FILES = Setting("context_files", bool, True, "Give the model AGENTS.md and the other instruction files.")
ATTENDED = Setting(
    "attended", bool, False, "Somebody answers when a run pauses, so the model may ask questions.", per_run=True
)
NO_TOOLS = Setting("no_tools", bool, False, "Offer the model no tools.", restricts=True)
MODE = Setting(
    "mode",
    str,
    "ask",
    "What happens when no rule decides.",
    choices=("ask", "edits", "auto"),
    restricts=True,
    terminal_only=True,
)
ALLOWED_TOOLS = Setting("allowed_tools", list, None, "Refuse all but these tools or rules.", restricts=True)
DISALLOWED_TOOLS = Setting(
    "disallowed_tools", list, None, "Refuse these tools or rules, whatever else is set.", merge=True, restricts=True
)
ALLOW_PERMISSIONS = Setting(
    "allow_permissions", list, None, "Grant a rule, such as 'tool.bash(pytest *)'.", merge=True, terminal_only=True
)
DEFAULT_DENY = Setting("default_deny", bool, False, "Refuse whatever is not granted, reading included.", restricts=True)
ADD_DIRS = Setting(
    "add_dirs", list, None, "Another folder that counts as workspace.", merge=True, path=True, terminal_only=True
)
PASS_ENV = Setting(
    "pass_env", list, None, "Provider key variables that child processes may see.", merge=True, terminal_only=True
)
TRUST = Setting("trust", bool, False, "Use this project's settings, plugins and hooks for this run.", per_run=True)
TERMINAL = Setting(
    "terminal",
    bool,
    False,
    "Act for the person at this machine, as the command does, with their grants and mode.",
    per_run=True,
)
PLUGINS = Setting("plugins", list, ["all"], "The installed plugins to load; providers always load.")
PLUGIN_PATHS = Setting(
    "plugin_paths", list, None, "Load a plugin from a file or package folder.", merge=True, path=True
)
DISABLED_PLUGINS = Setting("disabled_plugins", list, None, "A plugin not to load.", merge=True)
REQUIRED_PLUGINS = Setting("required_plugins", list, None, "Plugins without which start-up stops.", merge=True)
STATE_DIR = Setting(
    "state_dir", str, "", "Keep todos, memories and the like here, not in the data folder.", per_run=True
)
PROMPT = Setting("prompt", str, "", "Run this prompt once and print the answer.", per_run=True)
ASK_AT_TERMINAL = Setting(
    "ask_at_terminal", bool, False, "Let a single run ask for approval, as one does without -p.", per_run=True
)
OUTPUT_FORMAT = Setting(
    "output_format", str, "text", "What a single run prints.", choices=("text", "json", "stream-json")
)

ALL = tuple(value for value in vars().values() if isinstance(value, Setting))
