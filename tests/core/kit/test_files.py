import os
import stat
import subprocess
import sys
import threading

import pytest
from agent_core._base.errors import StoreError
from agent_core.kit.files import atomic_write, locked, read_text

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes and links")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_creates_parents_and_leaves_nothing_else(tmp_path):
    atomic_write(tmp_path / "a/b/c.txt", "é\n")
    assert [(p.name, p.read_bytes()) for p in (tmp_path / "a/b").iterdir()] == [("c.txt", "é\n".encode())]


@posix
def test_keeps_links_and_mode(tmp_path):
    script, soft, hard = tmp_path / "run.sh", tmp_path / "soft", tmp_path / "hard"
    script.write_text("old")
    script.chmod(0o755)
    soft.symlink_to(script)
    atomic_write(soft, "through the symlink")
    assert soft.is_symlink() and script.read_text() == "through the symlink" and mode(script) == 0o755
    os.link(script, hard)
    atomic_write(script, "short")
    assert hard.read_text() == "short" and len(list(tmp_path.iterdir())) == 3


@posix
def test_private_files_and_folders(tmp_path):
    tmp_path.chmod(0o755)
    atomic_write(tmp_path / "a/b/key", "k", private=True)
    assert [mode(tmp_path / name) for name in (".", "a", "a/b", "a/b/key")] == [0o755, 0o700, 0o700, 0o600]


@posix
@pytest.mark.parametrize("linked", [False, True])
def test_a_write_that_fails_midway_keeps_the_old_content(tmp_path, linked):
    target = tmp_path / "work.txt"
    target.write_text("precious")
    if linked:
        os.link(target, tmp_path / "other")
    script = (
        "import resource, sys; from agent_core.kit.files import atomic_write;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)); atomic_write(sys.argv[1], 'x' * 5000)"
    )
    result = subprocess.run([sys.executable, "-c", script, target], capture_output=True, text=True)
    assert "File too large" in result.stderr
    assert target.read_text() == "precious" and not list(tmp_path.glob(".*"))


def test_read_text_drops_the_bom_and_carriage_returns(tmp_path):
    (tmp_path / "f").write_bytes(b"\xef\xbb\xbfa\r\nb")
    assert read_text(tmp_path / "f") == "a\nb"


def test_lock_serialises_updates(tmp_path):
    counter = tmp_path / "counter"
    counter.write_text("0")

    def count():
        for _ in range(10):
            with locked(counter):
                atomic_write(counter, str(int(read_text(counter)) + 1))

    threads = [threading.Thread(target=count) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert counter.read_text() == "30"


def test_a_held_lock_is_named(tmp_path):
    with locked(tmp_path / "f"), pytest.raises(StoreError, match="Another process"), locked(tmp_path / "f", timeout=0):
        pass
