import errno
import os

import pytest
from agent_core import StoreError
from agent_core.kit.files import atomic_write


def test_a_hard_linked_file_that_cannot_be_put_back_leaves_a_whole_copy(workspace, monkeypatch):
    (target := workspace / "work.txt").write_text("old")
    os.link(target, workspace / "other")

    def failing_disk(descriptor):
        if os.path.samestat(os.fstat(descriptor), target.stat()):
            raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(os, "fsync", failing_disk)
    with pytest.raises(StoreError, match="Restore it from"):
        atomic_write(target, "new")
    assert [path.read_text() for path in workspace.glob(".work.txt.*")] == ["new"]
