"""Where whole recordings are copied to."""

import os
import tempfile

import pytest
import soundfile

from parakeet_cpp.audio.encoded import decode
from parakeet_cpp.audio.samples import AudioInfo
from parakeet_cpp.base import files


@pytest.mark.skipif(not os.access("/var/tmp", os.W_OK), reason="this system has no /var/tmp")  # noqa: S108
def test_the_default_is_on_disk(monkeypatch):
    monkeypatch.delenv("TMPDIR", raising=False)
    assert files.spool_folder() == "/var/tmp"  # noqa: S108


def test_a_system_without_that_folder_uses_its_usual_one(monkeypatch, tmp_path):
    monkeypatch.delenv("TMPDIR", raising=False)
    monkeypatch.setattr(files, "_DISK_FOLDER", str(tmp_path / "missing"))
    assert files.spool_folder() == tempfile.gettempdir()


def test_a_piped_recording_is_copied_there(monkeypatch, tmp_path):
    folders, create = [], tempfile.TemporaryFile
    monkeypatch.delenv("TMPDIR", raising=False)
    monkeypatch.setattr(files, "_DISK_FOLDER", str(tmp_path))
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **where: folders.append(where) or create(**where))
    soundfile.write(tmp_path / "big-endian.wav", [0.0] * 100, 16000, endian="BIG")
    source, sink = os.pipe()
    os.write(sink, (tmp_path / "big-endian.wav").read_bytes())
    os.close(sink)
    with os.fdopen(source, "rb") as pipe:
        assert sum(len(block.samples) for block in decode(pipe, AudioInfo())) == 100
    assert folders == [{"dir": str(tmp_path)}]
