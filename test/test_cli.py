import csv
import json
import shutil
import signal
import subprocess
import time

import cv2
import numpy as np
import pytest
from conftest import command, run_python
from made import assert_same, detections, record, share_alike

from uq_tta_ros import InputError
from uq_tta_ros.evaluation.peers import PAPER_LOOP, PREDICT, paper_loop
from uq_tta_ros.outputs.jsonl import read_jsonl, to_line
from uq_tta_ros.outputs.pictures import PictureFolder
from uq_tta_ros.outputs.result import Result
from uq_tta_ros.settings import METHODS

CPU = ("--device", "cpu")
QUICK = (*CPU, "--model", "yolov5n.pt", "--method", "single")


def test_help_loads_nothing_heavy():
    done = run_python("import sys, uq_tta_ros.cli; print({'torch', 'cv2', 'numpy', 'rclpy'} & {*sys.modules})")
    assert done.stdout.strip() == "set()"


def test_an_error_is_one_line_and_a_failing_status(tmp_path):
    done = subprocess.run(
        command("detect", tmp_path, "--out", "a.jsonl", "--method", "papr"), capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (1, "error: method: unknown method 'papr'; did you mean 'paper'?\n")


def test_node_without_ros_says_what_it_lacks():
    done = run_python("import sys; sys.modules['rclpy'] = None; sys.argv[1:] = ['node']; import uq_tta_ros.__main__")
    assert done.returncode == 1 and "needs ROS 2" in done.stderr


def test_detect_writes_what_the_detector_finds_and_draws_it(cli, detector, folder, tmp_path):
    cli("detect", folder, "--out", tmp_path / "a.jsonl", "--draw", tmp_path / "drawn", *CPU)
    results = list(read_jsonl(tmp_path / "a.jsonl"))
    assert sorted(result.name for result in results) == sorted(file.name for file in folder.iterdir())
    assert results[0].settings["calibration"] == "balanced"
    for result in results:
        image = cv2.imread(str(folder / result.name))
        assert_same(result.detections, detector()(image))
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


def test_names_from_a_bag_stay_inside_the_picture_folder(tmp_path):
    pictures = PictureFolder(tmp_path / "drawn")
    saved = [pictures.save(name, np.zeros((2, 2, 3), np.uint8)) for name in ("../a.jpg", "/a.jpg", "a.png")]
    assert [str(path.relative_to(tmp_path)) for path in saved] == ["drawn/a.jpg", "drawn/a-2.jpg", "drawn/a.png.jpg"]


def test_a_bad_frame_gets_no_line_and_the_rest_are_kept(cli, folder, tmp_path):
    shutil.copytree(folder, tmp_path / "frames")
    (tmp_path / "frames/0.jpg").write_bytes(next(folder.iterdir()).read_bytes()[:9000])
    with pytest.raises(InputError, match=r"0\.jpg: the JPEG is truncated"):
        cli("detect", tmp_path / "frames", "--out", tmp_path / "a.jsonl", *QUICK)
    assert len(list(read_jsonl(tmp_path / "a.jsonl"))) == 6


def test_ctrl_c_keeps_the_finished_frames(files, labels, tmp_path):
    lines = tmp_path / "detections.jsonl"
    with subprocess.Popen(
        command("replay", files[0].parent, "--labels", labels, "--out", tmp_path, *CPU),
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        while process.poll() is None and not (lines.exists() and lines.read_text().count("\n") >= 3):
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        log = process.communicate()[1]
    assert process.returncode == 130 and "finished frames" in log and "Traceback" not in log
    assert 3 <= len(list(read_jsonl(lines))) < len(files)


def test_a_folder_its_bag_and_saved_results_all_score_alike(cli, folder, labels, tmp_path):
    cli("bag", folder, "--out", tmp_path / "bag")
    printed = cli("replay", tmp_path / "bag", "--labels", labels, "--out", tmp_path / "replayed", *CPU)
    assert "Labels without frames: 371" in printed
    expected = json.loads((tmp_path / "replayed/metrics.json").read_text())["overall"]
    assert expected["map_all"] >= expected["map"] > 10

    for saved in ("a.jsonl", "results"):
        cli("detect", folder, "--out", tmp_path / saved, *CPU)
        cli("evaluate", tmp_path / saved, "--labels", labels, "--out", tmp_path / f"{saved}-report")
        overall = json.loads((tmp_path / f"{saved}-report/metrics.json").read_text())["overall"]
        assert overall["map_all"] is None
        for key in ("map", "recall", "nll", "coverage", "ece"):
            assert overall[key] == pytest.approx(expected[key])
    for one, other in zip(
        read_jsonl(tmp_path / "a.jsonl"), read_jsonl(tmp_path / "replayed/detections.jsonl"), strict=True
    ):
        assert_same(one.detections, other.detections, 0)


def test_replay_of_a_truncated_bag_reports_what_was_read_and_fails(cli, folder, labels, tmp_path):
    cli("bag", folder, "--out", tmp_path / "bag", "--raw")
    file = tmp_path / "bag/bag.mcap"
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 3 // 5])
    with pytest.raises(InputError, match="truncated or damaged after 3 messages"):
        cli("replay", tmp_path / "bag", "--labels", labels, "--out", tmp_path, *QUICK)
    assert json.loads((tmp_path / "metrics.json").read_text())["frames"]["evaluated"] == 3


def test_labels_for_other_frames_fail_before_any_detection(cli, data, folder, tmp_path):
    with pytest.raises(InputError, match=r"no frame has labels.*\.jpg.*\.jpg"):
        cli("replay", folder, "--labels", data / "bdd/fit/labels.json", "--out", tmp_path, *QUICK)
    assert not list(tmp_path.iterdir())


def test_format_1_lines_open(tmp_path):
    found = record([10, 20, 90, 80], 0.91, raw_score=0.74, gate95=11.9, calibrated=True)
    line = {"format": 1, "name": "a.jpg", "stamp_ns": 0, "width": 1280, "height": 720, "detections": [found]}
    (tmp_path / "a.jsonl").write_text(f"\ufeff{json.dumps(line)}\r\n\r\n")
    (result,) = read_jsonl(tmp_path / "a.jsonl")
    assert line | {"detections": []} == json.loads(to_line(result)) | {"detections": []}
    assert found.items() <= json.loads(to_line(result))["detections"][0].items()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format": 1', '"format": 2', "format 2"),
        ("4.0", "-4.0", "positive definite"),
        ("0.9,", "NaN,", "not finite"),
        ("}]}\n", "", "cut off"),
    ],
)
def test_bad_lines_are_refused_by_number(tmp_path, old, new, cause):
    line = to_line(Result("a", 0, 9, 9, detections(record([0, 0, 5, 5]))))
    (tmp_path / "a.jsonl").write_text(line + line.replace(old, new))
    with pytest.raises(InputError, match=f"(?=.*line 2).*{cause}"):
        list(read_jsonl(tmp_path / "a.jsonl"))


def test_experiments_resume_and_agree_with_replay(cli, folder, labels, tmp_path):
    small = (*CPU, "--model", "yolov5n.pt", "--size", 256)
    frames, out = tmp_path / "frames", tmp_path / "out"
    frames.mkdir()
    for file in sorted(folder.iterdir())[:2]:
        shutil.copy(file, frames)
    cli("experiment", "all", frames, "--labels", labels, "--out", out, *small)
    assert {path.stem for path in out.glob("*.csv")} == {
        "claims",
        *(f"table-{n}" for n in range(1, 5)),
        *(f"figure-{n}" for n in range(3, 12)),
    }
    table = (out / "table-3.csv").read_text()

    lost, kept = (out / "records").iterdir()
    lost.unlink()
    written = kept.stat().st_mtime_ns
    cli("experiment", "all", frames, "--labels", labels, "--out", out, *small)
    assert (out / "table-3.csv").read_text() == table and kept.stat().st_mtime_ns == written
    with pytest.raises(InputError, match="differs in size"):
        cli("experiment", "all", frames, "--labels", labels, "--out", out, *small[:-1], 320)

    rows = {row["method"]: row for row in csv.DictReader(table.splitlines())}
    for name, method in (
        ("Test-time augmentation", "paper"),
        ("MC Dropout", "mc-dropout"),
        ("Output Redundancy", "output-redundancy"),
    ):
        cli("replay", frames, "--labels", labels, "--out", tmp_path / method, "--method", method, *small)
        metrics = json.loads((tmp_path / method / "metrics.json").read_text())
        assert float(rows[name]["map"]) == pytest.approx(metrics["overall"]["map"], abs=0.01)
        assert float(rows[name]["nll_reg"]) == pytest.approx(metrics["paper"]["nll_reg"], rel=0.01)


def test_bench_times_every_contestant_and_its_loop_is_the_papers_method(cli, detector, folder, street, tmp_path):
    cli(
        "bench",
        folder,
        "--frames",
        1,
        "--python-only",
        "--out",
        tmp_path / "bench.json",
        *CPU,
        "--runtime",
        "eager",
        "--size",
        192,
    )
    figures = json.loads((tmp_path / "bench.json").read_text())
    assert {*METHODS, PAPER_LOOP, PREDICT} < set(figures["methods"]) and "4K" in figures["scenes"]
    plain = detector(runtime="eager")
    assert share_alike(paper_loop(plain)(street), plain.changed(method="paper")(street), 1.5, 0.02) >= 0.9
