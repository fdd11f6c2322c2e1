"""Installed plugins are found as importlib.metadata finds them, by the SDK and by the command."""

import random
import sys
import zipfile
from importlib import metadata

import pytest
from agent_core import Agent
from agent_core._host.discovery import GROUP, library_scan, plugin_name, quick_scan
from agent_core.testing import ScriptedProvider

PLUGIN = """
from agent_core import Setting, hookimpl

@hookimpl
def register_settings():
    return [Setting("sample_colour", str, "red")]

class Outer:
    import sample_plugin as inner
"""


def install(folder, entry_points, name="Sample.Dist", version="1.2"):
    (info := folder / f"{name.replace('.', '_')}-{version}.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    (info / "entry_points.txt").write_bytes(entry_points.encode())
    (folder / "sample_plugin.py").write_text(PLUGIN)


@pytest.mark.parametrize(
    "target", ["sample_plugin:Outer.inner", "sample_plugin [extra]", "sample_plugin : Outer.inner [a, b]"]
)
def test_every_form_of_entry_point_loads(target, tmp_path, monkeypatch, agent_cli):
    install(tmp_path, f"# note\r\n  [{GROUP}]  \r\n# old = gone\r\n\r\n  sample  =  {target} \r\n [other]\r\nx = y\r\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert Agent(ScriptedProvider(), plugins=["sample"]).settings["sample_colour"] == "red"
    agent_cli.plugins = ["sample"]
    assert agent_cli("config", "get", "sample_colour", env={"PYTHONPATH": str(tmp_path)}).stdout == "red\n"


def test_the_quick_scan_equals_the_library(tmp_path, monkeypatch):
    lines = [f"[{GROUP}]", f" [{GROUP}] ", f"# [{GROUP}]", "[other]", "a = m", " B-c=m:X.y [e] ", "# d = m", ""]
    chance = random.Random(0)
    for number in range(60):
        text = chance.choice(["\n", "\r\n"]).join(chance.choices(lines, k=8))
        install(tmp_path / str(number % 2), text, f"Dist.n{number // 2}", f"1.{number}")  # half are hidden
    for folder in "01":
        monkeypatch.syspath_prepend(tmp_path / folder)
    expected = sorted((plugin_name(each.name), each.value) for each in metadata.entry_points(group=GROUP))
    assert sorted(quick_scan()) == sorted(library_scan())
    assert sorted((each.name, each.target) for each in quick_scan()) == expected


def test_a_zipped_plugin_is_left_to_the_library(tmp_path, agent_cli):
    install(tmp_path / "files", f"[{GROUP}]\nsample = sample_plugin\n")
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for file in (tmp_path / "files").rglob("*"):
            archive.write(file, file.relative_to(tmp_path / "files"))
    agent_cli.plugins = ["sample"]
    assert agent_cli("config", "get", "sample_colour", env={"PYTHONPATH": str(tmp_path / "all.zip")}).stdout == "red\n"


def test_malformed_entry_points_fail_only_their_own_plugin(tmp_path, agent_cli):
    install(tmp_path, f"[{GROUP}]\nno equals sign\n", "broken")
    install(tmp_path, "[console_scripts]\nno equals sign\n", "unrelated")
    agent_cli.plugins = ["broken"]
    done = agent_cli("plugins", "list", env={"PYTHONPATH": str(tmp_path)})
    assert done.returncode == 0 and "entry_points.txt is malformed" in done.stdout


def test_a_plugin_installed_later_is_found_by_the_next_agent(tmp_path, monkeypatch, agent_workspace):
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    assert "sample" not in [info.name for info in Agent(ScriptedProvider()).plugins.infos]
    install(tmp_path, f"[{GROUP}]\nsample = sample_plugin\n")
    assert "sample" in [info.name for info in Agent(ScriptedProvider()).plugins.infos]


def test_a_file_called_commands_adds_to_the_built_in_ones(tmp_path, agent_cli):
    (tmp_path / "commands.py").write_text(PLUGIN.partition("class Outer")[0])
    done = agent_cli("config", "get", "sample_colour", env={"AGENT_PLUGIN_PATHS": str(tmp_path / "commands.py")})
    assert done.stdout == "red\n"
