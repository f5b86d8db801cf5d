import shutil

import cv2
import pytest
from conftest import CPU, QUICK
from made import assert_same

from uq_tta_ros import InputError
from uq_tta_ros.formats.jsonl import read_jsonl


def test_detect_writes_what_the_detector_finds_and_draws_it(cli, detector, folder, tmp_path):
    cli("detect", folder, "--out", tmp_path / "a.jsonl", "--draw", tmp_path / "drawn", *CPU)
    results = list(read_jsonl(tmp_path / "a.jsonl"))
    assert sorted(result.name for result in results) == sorted(file.name for file in folder.iterdir())
    assert read_jsonl(tmp_path / "a.jsonl").settings["calibration"] == "general"
    for result in results:
        image = cv2.imread(str(folder / result.name))
        assert_same(result.detections, detector()(image), but=["class_probabilities"])
        assert cv2.absdiff(cv2.imread(str(tmp_path / "drawn" / result.name)), image).max() > 100


def test_no_output_is_silently_overwritten(cli, folder, tmp_path):
    out = tmp_path / "a.jsonl"
    out.write_text("precious")
    with pytest.raises(InputError, match="--overwrite"):
        cli("detect", folder, "--out", out)
    with pytest.raises(InputError, match="no file"):
        cli("detect", folder, "--out", out, "--overwrite", "--model", "missing.pt")
    with pytest.raises(InputError, match="holds the input"):
        cli("detect", folder, "--out", out, "--overwrite", "--draw", folder)
    with pytest.raises(InputError, match="never replaced"):
        cli("bag", folder, "--out", tmp_path)
    assert out.read_text() == "precious"


def test_a_bad_frame_gets_no_line_and_the_rest_are_kept(cli, folder, tmp_path):
    shutil.copytree(folder, tmp_path / "frames")
    (tmp_path / "frames/0.jpg").write_bytes(next(folder.iterdir()).read_bytes()[:9000])
    with pytest.raises(InputError, match=r"0\.jpg: the JPEG is truncated"):
        cli("detect", tmp_path / "frames", "--out", tmp_path / "a.jsonl", *QUICK)
    assert len(list(read_jsonl(tmp_path / "a.jsonl"))) == 6
