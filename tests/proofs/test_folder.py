import errno
import os

import pytest

from audit.proofs import folder


def test_a_failed_write_keeps_the_old_text_and_leaves_no_draft(settings, tmp_path, monkeypatch):
    def full(handle):
        raise OSError(errno.ENOSPC, "No space left on device")

    settings.DATA_DIR = tmp_path
    with folder.locked("memory"):
        folder.write("memory", "old")
        monkeypatch.setattr(os, "fsync", full)
        with pytest.raises(OSError, match="No space"):
            folder.write("memory", "new")
    assert folder.read("memory") == "old"
    assert sorted(os.listdir(folder.path(""))) == ["memory", "memory.lock"]
