"""Nothing of the user's is harmed, and what cannot work is refused before the network loads."""

import shutil
import subprocess

import pytest
from conftest import QUICK, command

from uq_tta_ros import InputError
from uq_tta_ros.fleet import replay


@pytest.mark.parametrize("draw", ["frames/sub", "elsewhere", "."])
def test_drawing_never_replaces_a_source_picture(cli, folder, tmp_path, draw):
    shutil.copytree(folder, tmp_path / "frames/sub")
    shutil.copytree(folder, tmp_path / "elsewhere")
    (tmp_path / "frames/linked").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(InputError, match="holds the input"):
        cli("detect", tmp_path / "frames", "--out", tmp_path / "a.jsonl", "--draw", tmp_path / draw, "--overwrite")


def test_an_interrupted_run_leaves_no_old_report(cli, folder, labels, tmp_path, monkeypatch):
    arguments = ("replay", folder, "--labels", labels, "--out", tmp_path, "--overwrite", *QUICK)
    cli(*arguments)
    whole = replay.detect_frames

    def interrupted(*given):
        yield next(whole(*given))
        raise RuntimeError("the power fails")

    monkeypatch.setattr(replay, "detect_frames", interrupted)
    with pytest.raises(RuntimeError):
        cli(*arguments)
    assert [file.name for file in tmp_path.iterdir()] == ["detections.jsonl"]


def test_a_full_disk_gets_one_line(folder, tmp_path):
    (tmp_path / "a.jsonl").symlink_to("/dev/full")
    done = subprocess.run(
        command("detect", folder, "--out", tmp_path / "a.jsonl", "--overwrite", *QUICK), capture_output=True, text=True
    )
    assert (
        done.returncode == 1 and "Traceback" not in done.stderr and "the disk is full" in done.stderr.splitlines()[-1]
    )


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["replay", "--labels", "missing.json", "--out", "out"], "do not exist"),
        (["replay", "--labels", "other.json", "--out", "out"], "no frame has labels"),
        (["replay", "--labels", "other.json", "--out", "other.json/out"], "is a file"),
        (["calibrate", "--labels", "other.json", "--out", "mine.json"], "no frame has labels"),
        (["calibrate", "--labels", "other.json", "--out", ".", "--overwrite"], "is a folder"),
        (["detect", "--out", "other.json/bag"], "is a file"),
        (["detect", "--out", "a.jsonl", "--draw", "other.json", "--overwrite"], "is a file"),
        (["detect", "--out", "a.jsonl", "--calibration", "other.json"], "not a calibration"),
        (["detect", "--out", "other.json", "--calibration", "other.json", "--overwrite"], "is an input"),
        (["detect", "--out", "a.jsonl", "--views", "many.yaml", "--size", 4096], "64 views at size 4096"),
    ],
)
def test_bad_flags_labels_and_outputs_are_refused_before_the_network_loads(
    cli, folder, tmp_path, monkeypatch, flags, cause
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.json").write_text('[{"name": "other.jpg", "labels": []}]')
    (tmp_path / "many.yaml").write_text("- {}\n" * 64)
    with pytest.raises(InputError, match=cause):
        cli(*flags, folder, "--model", "which-would-fail-to-load.pt")
