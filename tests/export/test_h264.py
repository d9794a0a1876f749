"""MP4 is H.264 or nothing. The stand-in is the real ffmpeg with some encoders taken away."""

import os
import shutil
import sys

import pytest

import cnnviz
from cnnviz.errors import UserError
from tests.export.material import needs

pytestmark = [needs("ffmpeg"), pytest.mark.skipif(sys.platform == "win32", reason="needs sh")]


def ffmpeg_with_only(encoder, folder, monkeypatch):
    """Its work is done by the real one's libx264."""
    (folder / "ffmpeg").write_text(
        f"""#!/bin/sh
case " $* " in *" -c:v {encoder} "* | *" -c:v copy "*) ;; *) exit 8 ;; esac
case " $* " in *" -crf "*) exit 8 ;; esac
for word; do shift; [ "$word" = {encoder} ] && word=libx264; set -- "$@" "$word"; done
exec "{shutil.which("ffmpeg")}" "$@"
"""
    )
    (folder / "ffmpeg").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)


def test_another_h264_encoder_will_do(trace, tmp_path, monkeypatch):
    ffmpeg_with_only("libopenh264", tmp_path, monkeypatch)
    path = cnnviz.animate(trace, tmp_path / "a.mp4", "conv", seconds=1, fps=2, width=320)
    assert b"avc1" in path.read_bytes()


def test_with_none_it_says_so(trace, tmp_path, monkeypatch):
    ffmpeg_with_only("mpeg4", tmp_path, monkeypatch)
    with pytest.raises(UserError, match=r"H\.264 encoder"):
        cnnviz.animate(trace, tmp_path / "a.mp4", "conv")
    assert not (tmp_path / "a.mp4").exists()
