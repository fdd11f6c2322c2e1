import os
import random
import shutil
import time
from pathlib import Path

import pytest
from agent_core import data_dir, tool
from agent_core.testing import call

from .helpers import chatting, read, sh


def store_bytes():
    return sum(path.stat().st_size for path in data_dir().glob("checkpoints/**/*") if path.is_file())


def age_stores():
    for path in data_dir().glob("checkpoints/**/*"):
        os.utime(path, (time.time() - 40 * 86_400,) * 2)


@tool
def overwrite(seed: int, size: int) -> None:
    """Put noise at the start of a file."""
    with open("data", "r+b") as file:
        file.write(random.Random(seed).randbytes(size))


async def test_small_changes_to_a_large_file_are_packed(workspace):
    Path("data").write_bytes(original := random.Random(0).randbytes(200_000))
    async with chatting(tools=[overwrite], checkpoint_max_store_mb=4) as chat:
        await chat.turn([call("overwrite", seed=seed, size=10) for seed in range(1, 41)])
        assert store_bytes() < 1_500_000
        await chat.say("/undo")
    assert Path("data").read_bytes() == original


async def test_the_oldest_snapshots_go_when_the_store_is_full(workspace):
    Path("data").write_bytes(b"named")
    async with chatting(tools=[overwrite], checkpoint_max_store_mb=1) as chat:
        await chat.say("/checkpoint create kept")
        for seed in range(20):
            await chat.turn(call("overwrite", seed=seed, size=100_000))
        assert store_bytes() < 1_300_000
        await chat.say("/undo")
        assert Path("data").read_bytes() == random.Random(18).randbytes(100_000)
        assert "expired" in await chat.say("/undo 19")
        await chat.say("/checkpoint restore kept --force")
    assert read("data") == "named"


async def test_abandoned_stores_are_cleaned_and_names_in_living_projects_stay(workspace):
    for name in ("deleted", "idle", "named"):
        (folder := workspace.parent / name).mkdir()
        async with chatting(cwd=folder) as chat:
            await chat.turn("echo 1 > a")
            if name != "idle":
                await chat.say("/checkpoint create kept")
    shutil.rmtree("../deleted")
    age_stores()
    async with chatting() as chat:
        await chat.turn("touch a")
    assert len(list(data_dir().glob("checkpoints/*/*"))) == 2
    async with chatting(cwd=folder) as chat:
        sh("echo 2 > ../named/a")
        await chat.say("/checkpoint restore kept --force")
    assert read("../named/a") == "1\n"


async def test_damage_to_the_stores_files_stops_no_later_undo(workspace):
    async with chatting() as chat:
        await chat.turn("echo 1 > a")
        await chat.say("/checkpoint create kept")
    for path in data_dir().glob("checkpoints/**/*"):
        if path.is_file():
            path.write_bytes(b"")
    async with chatting() as chat:
        await chat.turn("echo 2 > a")
        await chat.say("/undo")
    assert read("a") == "1\n"


async def test_a_store_that_is_deleted_while_in_use_starts_again(chat):
    await chat.turn("echo 1 > a")
    shutil.rmtree(data_dir() / "checkpoints")
    await chat.turn("echo 2 > a")
    await chat.say("/undo")
    assert read("a") == "1\n"


@pytest.mark.parametrize(
    "setting",
    [
        "true",
        "git config core.autocrlf input",
        "git config filter.up.clean 'tr a-z A-Z'; echo '* filter=up' > .gitattributes",
    ],
)
async def test_a_first_snapshot_is_exact_and_outlives_the_repository_that_it_borrows_from(chat, setting):
    for number in range(250):
        Path(f"f{number}").write_bytes(b"text %d\r\n" % number if number % 2 else b"plain %d\n" % number)
    sh(f"git init -q; {setting}; sleep 0.02; git add .; git commit -qm all; echo 'plain X' > f2")
    before = {path: path.read_bytes() for path in Path().glob("f*")}
    await chat.turn("touch a")
    shutil.rmtree(".git")
    await chat.turn("rm f*")
    await chat.say("/undo")
    assert {path: path.read_bytes() for path in Path().glob("f*")} == before
    (stamp,) = data_dir().glob("checkpoints/*/*/tidied")
    for _ in range(2):  # the second tidying lets go of the repository's objects
        for path in (stamp, *stamp.parent.glob("journal/*"), *stamp.parent.glob("named/*")):
            os.utime(path, (0, 0))
        await chat.turn("date +%N > a")
    await chat.turn("rm f*")
    await chat.say("/undo")
    assert {path: path.read_bytes() for path in Path().glob("f*")} == before
