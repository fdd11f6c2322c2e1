import pytest
from agent_core.testing import require_program

from .helpers import chatting


@pytest.fixture(autouse=True)
def git(monkeypatch):
    require_program("git")
    for who in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{who}_NAME", "Ada")
        monkeypatch.setenv(f"GIT_{who}_EMAIL", "ada@example.com")


@pytest.fixture
async def chat(workspace):
    async with chatting() as chat:
        yield chat
