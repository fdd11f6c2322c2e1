"""The flags that give the core's own settings."""

from .._contracts.contributions import Flag

FLAGS = (
    Flag("-p --print --prompt", "prompt"),
    Flag("-m --model", "model"),
    Flag("-u --base-url", "api_url", metavar="URL"),
    Flag("-k --api-key", "api_key", metavar="KEY"),
    Flag("-P --protocol", "protocol"),
    Flag("-o --output-format", "output_format"),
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
