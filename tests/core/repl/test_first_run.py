"""Trust, the wizard, and the whole way from there to a resumed conversation."""

import json

from agent_core import config_dir
from agent_core.testing import Reply, call, require_program

from tests.core.repl.helpers import ENTER, ESC, control

UNCONFIGURED = {"AGENT_MODEL": "", "OPENAI_BASE_URL": ""}
KEY = "sk-test-0123456789abcdef"


def fill_in(terminal, url, key):
    for shown, keys in [("Choose a provider", "own server"), ("Base URL", url), ("API key", key), ("> house", "")]:
        terminal.until(lambda shown=shown: shown in "\n".join(terminal.text.rpartition("\n── ")[2:]))
        terminal.send(keys + ENTER)


def test_from_wizard_through_approval_interrupt_and_undo_to_resume(start, agent_cli, model_server, workspace):
    require_program("git")
    agent_cli.plugins = ["builtin_tools", "shell", "sessions", "checkpoints"]
    (cart := workspace / "cart.py").write_text("total = price + discount\n")
    model_server.pages["/v1/models"] = {"data": [{"id": "house-model"}]}
    model_server.add(Reply("Incorrect API key", status=401), "OK")
    model_server.add(call("read", path="cart.py"), call("edit", path="cart.py", old_string="+", new_string="-"))
    model_server.add("Fixed it.", call("bash", command="echo junk > cart.py; echo busy-$((1+1)); sleep 100"))

    terminal = start(trusted=False, env=UNCONFIGURED)
    terminal.expect("Trust this folder?")
    terminal.send("y" + ENTER)
    fill_in(terminal, model_server.url, "sk-wrong")
    terminal.expect("Save it anyway?")
    assert not (config_dir() / "config.json").exists()
    terminal.send("n" + ENTER)
    fill_in(terminal, model_server.url, KEY)
    terminal.expect("· house-model")
    saved = json.loads((config := config_dir() / "config.json").read_text())
    assert (saved["model"], saved["api_url"], saved["api_key"]) == ("house-model", model_server.url, KEY)
    assert config.stat().st_mode & 0o077 == 0 and KEY.encode() not in terminal.raw

    terminal.enter("fix the discount")
    terminal.expect("1 + total = price - discount")
    terminal.expect("Allow this change?")
    terminal.send("y" + ENTER)
    terminal.expect("Changed cart.py")
    terminal.enter("now build")
    terminal.expect("Allow this command?")
    terminal.send("y" + ENTER)
    terminal.expect("busy-2")
    terminal.send(ESC)
    terminal.expect("Stopped.")
    assert cart.read_text() == "junk\n"
    terminal.enter("/undo")
    terminal.expect("restore cart.py")
    terminal.send("y" + ENTER)
    terminal.expect("now ends with: Fixed it.")
    assert cart.read_text() == "total = price - discount\n"
    terminal.send(control("c") + control("d"))
    assert terminal.exit_code() == 0
    assert "agent -r" in terminal.text

    terminal = start("-c", trusted=False, env=UNCONFIGURED)
    terminal.expect("Fixed it.")
    assert "> fix the discount" in terminal.text and "1 + total = price - discount" in terminal.text
    assert "now build" not in terminal.text
    terminal.enter("/clear")
    terminal.expect("Started a new conversation.")
    terminal.enter("/resume")
    terminal.expect("type to search")
    terminal.send("discount" + ENTER)
    terminal.until(lambda: terminal.text.count("Fixed it.") == 2)
    assert model_server.requests[-1].headers["authorization"] == f"Bearer {KEY}"


def test_a_request_typed_at_start_up_answers_no_question(start, model_server, workspace):
    (workspace / ".agent").mkdir()
    (workspace / ".agent/config.json").write_text('{"mode": "auto"}')
    model_server.add("Heard.")
    terminal = start(trusted=False)
    terminal.send("yes, analyse everything\r")
    terminal.expect("It has: .agent/config.json")
    terminal.send("n" + ENTER)
    terminal.expect("Heard.")
    terminal.expect("· ask ·")
    assert model_server.requests[0].body["messages"][-1]["content"] == "yes, analyse everything"
    terminal.enter("/trust on")
    terminal.expect("· auto ·")


def test_trust_can_set_the_mode_and_a_projects_url_needs_consent(start, model_server, workspace):
    (workspace / ".agent").mkdir()
    (workspace / ".agent/config.json").write_text(json.dumps({"api_url": model_server.url}))
    model_server.add("Reached.")
    terminal = start(trusted=False, env={"OPENAI_BASE_URL": "", "OPENAI_API_KEY": KEY})
    terminal.expect("Trust this folder?")
    terminal.send("e" + ENTER)
    terminal.expect("send your API key")
    terminal.send("y" + ENTER)
    terminal.expect("· edits ·")
    terminal.enter("hello there")
    terminal.expect("Reached.")


PROVIDER = """
from agent_core import Endpoint, Provider, hookimpl
from agent_core.wire import provider_key

def resolve(name, settings):
    if name.startswith("acme/"):
        key = provider_key("acme", ["ACME_API_KEY"], lambda model: model.startswith("acme/"), settings)
        return Endpoint({url!r}, key, owner="acme", wire_name=name[5:])

@hookimpl
def register_providers():
    return [Provider("acme", resolve, key_variables=("ACME_API_KEY",), models=lambda settings: ["acme/big"])]
"""


def test_a_providers_key_is_stored_for_that_provider_alone(start, model_server, workspace):
    (workspace / "acme.py").write_text(PROVIDER.format(url=model_server.url))
    model_server.add("OK", "Welcome.")
    terminal = start("--plugin", "acme.py", env=UNCONFIGURED, wait=False)
    for shown, keys in [("Choose a provider", "acme"), ("API key", KEY), ("> acme/big", "small")]:
        terminal.expect(shown)
        terminal.send(keys + ENTER)
    terminal.expect("· acme/small")
    terminal.enter("hello there")
    terminal.expect("Welcome.")
    saved = json.loads((config_dir() / "config.json").read_text())
    assert saved["api_keys"] == {"acme": KEY} and "api_key" not in saved
    assert [each.headers["authorization"] for each in model_server.requests] == [f"Bearer {KEY}"] * 2


def test_leaving_the_wizard_changes_nothing(start):
    terminal = start(env=UNCONFIGURED, wait=False)
    terminal.expect("Choose a provider")
    terminal.send("openai" + ENTER)
    terminal.expect("API key")
    terminal.send("Bearer abc" + ENTER)
    terminal.expect("Give only the key.")
    terminal.expect("Choose a provider")
    terminal.send(ESC)
    terminal.expect("Nothing was changed.")
    assert not (config_dir() / "config.json").exists()


DOORMAN = """
from agent_core import Runner, RunResult, Service, Suspend, TrustedFile, hookimpl

class Doorman:
    async def run(self, session, turn):
        if turn.prompt:
            raise Suspend("Who is there?")
        return RunResult(f"Come in, {''.join(turn.answers.values())}.")

@hookimpl
def register_services():
    return [Service(Runner, lambda agent: Doorman())]

@hookimpl
def register_policy():
    return [TrustedFile("guests.txt")]
"""


def test_a_projects_runner_needs_trust_for_its_file_but_no_model(start, workspace):
    (workspace / ".agent/plugins").mkdir(parents=True)
    (workspace / ".agent/plugins/doorman.py").write_text(DOORMAN)
    (workspace / "guests.txt").write_text("Ada")
    terminal = start(
        trusted=False, env={"OPENAI_BASE_URL": "", "OPENAI_API_KEY": "", "AGENT_MODEL": "", "AGENT_PLUGINS": "all"}
    )
    terminal.expect("Trust this folder?")
    terminal.send("y" + ENTER)
    terminal.expect("guests.txt")
    terminal.send("y" + ENTER)
    terminal.expect("no model")
    terminal.enter("knock")
    terminal.expect("Who is there?")
    terminal.enter("Ada")
    terminal.expect("Come in, Ada.")
