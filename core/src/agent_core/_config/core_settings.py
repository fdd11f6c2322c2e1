"""The settings and flags that the core itself reads."""

from __future__ import annotations

from .._contracts.contributions import Flag
from .settings import Setting

SETTINGS = (
    Setting("model", str, "", "Model, as NAME or PROVIDER/NAME; `local` needs no key.", env=("OPENAI_MODEL",)),
    Setting(
        "api_url", str, "", "Base URL of the model's API.", env=("OPENAI_BASE_URL", "OPENAI_BASE", "OPENAI_API_BASE")
    ),
    Setting("api_key", str, "", "API key.", env=("OPENAI_API_KEY", "OPENAI_KEY"), secret=True),
    Setting("protocol", str, "", "Wire protocol: openai, or one that a plugin adds."),
    Setting("temp", float, None, "Sampling temperature."),
    Setting("max_tokens", int, None, "Most tokens in one reply.", minimum=1),
    Setting("stream", bool, True, "Stream replies."),
    Setting("model_context_length", int, None, "Context window in tokens.", env=("MODEL_CONTEXT_LENGTH",), minimum=1),
    Setting("input_price", float, None, "Dollars per million input tokens."),
    Setting("output_price", float, None, "Dollars per million output tokens."),
    Setting("max_retries", int, 4, "Retries of a failed model request."),
    Setting("retry_delay", float, 0.5, "Seconds before the first retry; it doubles each time."),
    Setting("idle_timeout", float, 300.0, "Seconds that a reply may stay silent.", minimum=0.01),
    Setting("max_steps", int, 500, "Most model requests in one run.", minimum=1),
    Setting("max_tool_calls", int, None, "Most tool calls in one run."),
    Setting("max_total_tokens", int, None, "Most input and output tokens in one run.", minimum=1),
    Setting("max_cost", float, None, "Most dollars for one run."),
    Setting("max_seconds", float, None, "Most seconds for one run."),
    Setting("max_repeats", int, 5, "Stop when the model asks for the same calls this often in a row.", minimum=2),
    Setting("max_parallel_tools", int, 10, "Most calls of one reply that run at once.", minimum=1),
    Setting("system_prompt", str, "", "Text or a file that replaces the base prompt."),
    Setting(
        "append_system_prompt", list, None, "Text or a file to add to the system prompt.", merge=True, commas=False
    ),
    Setting("context_files", bool, True, "Put AGENTS.md and CLAUDE.md files into the system prompt."),
    Setting("no_tools", bool, False, "Offer the model no tools."),
    Setting("mode", str, "ask", "What happens when no rule decides.", choices=("ask", "edits", "auto")),
    Setting("allowed_tools", list, None, "Refuse all but these tools or rules."),
    Setting("disallowed_tools", list, None, "Refuse these tools or rules, whatever else is set.", merge=True),
    Setting("allow_permissions", list, None, "Grant a rule, such as 'tool.bash(pytest *)'.", merge=True),
    Setting("default_deny", bool, False, "Refuse whatever is not granted, reading included."),
    Setting("add_dirs", list, None, "Another folder that counts as workspace.", merge=True),
    Setting("pass_env", list, None, "Provider key variables that child processes may see.", merge=True),
    Setting("trust", bool, False, "Use this project's settings, plugins and hooks for this run.", per_run=True),
    Setting("plugins", list, ["all"], "The installed plugins to load; providers always load."),
    Setting("plugin_paths", list, None, "Load a plugin from a file or package folder.", merge=True),
    Setting("disabled_plugins", list, None, "A plugin not to load.", merge=True),
    Setting("required_plugins", list, None, "Plugins without which start-up stops.", merge=True),
    Setting("state_dir", str, "", "Keep todos, memories and the like here, not in the data folder.", per_run=True),
    Setting("prompt", str, "", "Run this prompt once and print the answer.", per_run=True),
)

FLAGS = (
    Flag("-p --print", "prompt"),
    Flag("-m --model", "model"),
    Flag("-u --base-url", "api_url", metavar="URL"),
    Flag("-k --api-key", "api_key", metavar="KEY"),
    Flag("-P --protocol", "protocol"),
    Flag("-n --no-tools", "no_tools"),
    Flag("-a --approve", "mode", value="auto", help="Run without asking, sensitive actions aside."),
    Flag("--mode", "mode"),
    Flag("--allowed-tools", "allowed_tools", metavar="RULES"),
    Flag("--disallowed-tools", "disallowed_tools", metavar="RULES"),
    Flag("--allow-permission", "allow_permissions", metavar="RULE"),
    Flag("--default-deny", "default_deny"),
    Flag("--trust", "trust"),
    Flag("--add-dir", "add_dirs", metavar="PATH"),
    Flag("--system-prompt", "system_prompt", metavar="TEXT"),
    Flag("--append-system-prompt", "append_system_prompt", metavar="TEXT"),
    Flag("--max-steps", "max_steps", metavar="N"),
    Flag("--max-tool-calls", "max_tool_calls", metavar="N"),
    Flag("--max-total-tokens", "max_total_tokens", metavar="N"),
    Flag("--max-cost", "max_cost", metavar="DOLLARS"),
    Flag("--max-seconds", "max_seconds", metavar="N"),
    Flag("--plugin", "plugin_paths", metavar="PATH"),
    Flag("--no-plugin", "disabled_plugins", metavar="NAME"),
)
