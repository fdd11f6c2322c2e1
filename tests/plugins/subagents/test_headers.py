import re

from agent_core import cache_dir


def test_a_later_run_lists_the_same_agents_without_parsing_them_and_sees_an_edit(agent_cli, model_server, workspace):
    (folder := workspace / ".agent/agents").mkdir(parents=True)
    (folder / "poet.md").write_text("---\ndescription: Writes verse.\n---\nRhyme.")
    agent_cli.plugins = ["subagents"]

    def run():
        model_server.add("ok")
        result = agent_cli("-p", "hi", env={"PYTHONPROFILEIMPORTTIME": "1"})
        listed = re.search(r"- poet: (.*)", model_server.requests[-1].body["messages"][0]["content"])
        return listed[1], "yaml" in result.stderr

    assert [run(), run()] == [("Writes verse.", True), ("Writes verse.", False)]
    (folder / "poet.md").write_text("---\ndescription: Writes prose.\nsince: 2020-01-01\n---\nRhyme.")
    assert run()[0] == "Writes prose."
    (cache_dir() / "agent-headers.json").write_text("[")
    assert run()[0] == "Writes prose."
