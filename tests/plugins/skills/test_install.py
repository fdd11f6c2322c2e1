import io
import json
import subprocess
import tarfile
import zipfile

import pytest
from agent_core import AgentError
from agent_core.testing import call, require_program
from agent_plugin_skills import archives, find_skills

from tests.plugins.rag.helpers import write
from tests.plugins.skills.helpers import opened, skill_text

pytestmark = pytest.mark.usefixtures("agent_workspace")


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def tarred(files, links=()):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for name, target in links:
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, target
            archive.addfile(link)
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return data.getvalue()


@pytest.fixture
def repository(agent_home):
    git, folder = require_program("git"), agent_home / "repo"
    files = {"greet/SKILL.md": skill_text("greet", body="Run sh hi.sh"), "greet/hi.sh": "echo Greetings"}
    write(folder / "skills", files | {"other/SKILL.md": skill_text("other")})
    (folder / "skills/greet/link").symlink_to(agent_home)
    for words in (["init", "-q"], ["add", "."], ["-c", "user.name=t", "-c", "user.email=t@t.test", "commit", "-qm."]):
        subprocess.run([git, *words], cwd=folder, check=True)
    return folder.as_uri()


async def test_skill_find_installs_from_git_and_uses_the_skill(repository, agent_home):
    steps = [
        call("skill_load", skill="skill-find"),
        call("skill_install", url=repository, skill="greet"),
        call("skill_load", skill="greet"),
        call("skill_run", skill="greet", command="sh hi.sh"),
        "Done.",
    ]
    asked = []
    async with opened(steps, mode="auto", approver=lambda request: not asked.append(request.preview)) as session:
        await session.run("Find a skill that greets")
    results = [message.text for message in session.messages if message.role == "tool"]
    assert "skill_install" in results[0] and "Run sh hi.sh" in results[2] and "Greetings" in results[3]
    assert asked == [f"Install greet from {repository}"]
    installed = sorted(path.name for path in (agent_home / ".agents").rglob("*"))
    assert installed == ["SKILL.md", "greet", "hi.sh", "skills"]


async def test_installing_needs_approval_and_a_choice_and_is_per_user(repository):
    async with opened(mode="auto") as session:
        assert "needs approval" in (await session.call_tool("skill_install", {"url": repository})).text
    async with opened(allow_permissions=["skill_install"], user="guest") as session:
        assert "greet, other" in (await session.call_tool("skill_install", {"url": repository})).text
        assert "Cannot clone" in (await session.call_tool("skill_install", {"url": f"{repository}-gone"})).text
        await session.call_tool("skill_install", {"url": repository, "skill": "other"})
        assert [skill.name for skill in await find_skills(session)] == ["other", "skill-find"]
    async with opened() as session:
        assert [skill.name for skill in await find_skills(session)] == ["skill-find"]


def test_install_list_and_remove_never_lose_edits(repository, agent_cli, agent_home):
    agent_cli.plugins = ["skills"]
    assert agent_cli("skills", "install", repository).returncode == 0
    (agent_home / ".agents/skills/greet/mine.md").write_text("my edit")
    again = agent_cli("skills", "install", repository)
    assert again.returncode == 1 and "--force" in again.stderr
    assert agent_cli("skills", "install", repository, "--skill", "greet", "--force").returncode == 0
    assert agent_cli("skills", "remove", "other").returncode == 0
    listed = json.loads(agent_cli("skills", "list", "-o", "json").stdout)
    assert [skill["name"] for skill in listed] == ["greet", "skill-find"]
    assert [path.read_text() for path in agent_home.rglob("mine.md")] == ["my edit"]


def test_new_lint_and_use(agent_cli, agent_workspace, model_server):
    agent_cli.plugins = ["skills"]
    agent_cli("skills", "new", "release-notes", "--project", "--description", "Write release notes: short ones.")
    assert agent_cli("skills", "lint").stdout == "Skills checked: 2. Errors: 0. Warnings: 0.\n"
    (agent_workspace / ".agents/skills/release-notes/SKILL.md").write_text("List the changes since $ARGUMENTS.")
    assert agent_cli("skills", "lint", "release-notes").returncode == 1
    model_server.add("Notes.")
    assert agent_cli("-p", "/release-notes v1.2").stdout.strip() == "Notes."
    assert "changes since v1.2." in model_server.requests[0].body["messages"][-1]["content"]


async def test_archive_roots_are_downloaded_once_into_the_cache(model_server, agent_home, monkeypatch):
    monkeypatch.setenv("SKILLS_CACHE_DIR", str(agent_home / "store"))
    model_server.pages["/v1/pack.zip"] = zipped({"pack-main/a/SKILL.md": skill_text("a")})
    model_server.pages["/v1/b.tar.gz"] = tarred({"SKILL.md": skill_text("b")})
    roots = [f"{model_server.url}/{name}" for name in ("pack.zip", "b.tar.gz", "gone.zip?token=private")]
    for _ in range(2):
        async with opened(skill_roots=roots) as session:
            assert [skill.name for skill in await find_skills(session)] == ["a", "b", "skill-find"]
            (warning,) = session.agent.plugins.warnings
            assert "404" in warning and "private" not in warning
        model_server.pages.clear()
    assert len(list((agent_home / "store").iterdir())) == 2


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_archives_are_limited_and_stay_in_their_folder(pack, tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_BYTES", 1000)
    monkeypatch.setattr(archives, "MAX_FILES", 5)
    cases = [
        ({name: "x"}, "outside") for name in ("../escaped", "a/../../escaped", f"{tmp_path}/escaped", "..\\escaped")
    ]
    cases += [({"big": "x" * 1001}, "too large"), ({str(number): "" for number in range(6)}, "too large")]
    for files, reason in cases:
        with pytest.raises(AgentError, match=reason):
            archives.unpack(io.BytesIO(pack(files)), tmp_path / "target", "test")
    with pytest.raises(AgentError, match=r"not a complete|Cannot unpack"):
        archives.unpack(io.BytesIO(pack({"a": "x"})[:40]), tmp_path / "target", "test")
    archives.unpack(io.BytesIO(tarred({"up/escaped": "x"}, [("up", "..")])), tmp_path / "target", "test")
    assert [path.name for path in tmp_path.iterdir()] == ["target"]
