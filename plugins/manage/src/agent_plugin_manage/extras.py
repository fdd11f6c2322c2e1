"""What each extra adds to the command line, so that a word which is missing can name its extra."""

from __future__ import annotations

from agent_core import Agent

WORDS = {
    "analysis": "echo calculator current_time text_analyze csv_analyze lead_pipeline_analyze sales_ops_report",
    "artifacts": "artifacts artifact_save artifact_load artifact_list",
    "durable": "jobs worker",
    "evals": "eval",
    "evolution": "evolve --evolve",
    "github_review": "github-review --github-review --github-webhook-addr --github-webhook-repo "
    "--github-webhook-secret-env",
    "local": "local",
    "serve": "serve acp",
    "telemetry": "trace",
}


def explain(agent: Agent, name: str) -> list[str]:
    plugin = next((plugin for plugin, words in WORDS.items() if name in words.split()), None)
    if plugin is None or plugin in agent.plugins:
        return []
    if any(info.name == plugin for info in agent.plugins.infos):
        return [f"It comes with the plugin {plugin}, which is installed but not loaded; see `agent plugins list`."]
    extra = plugin.replace("_", "-")
    return [f"It comes with the extra {extra}. Add that with `agent plugins install {extra}`."]
