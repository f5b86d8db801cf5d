import json

import pytest
from conftest import CPU, QUICK
from made import assert_same

from uq_tta_ros import InputError
from uq_tta_ros.fleet.detect import detect
from uq_tta_ros.fleet.evaluate import evaluate
from uq_tta_ros.formats.jsonl import read_jsonl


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


def test_from_python_a_bag_and_json_lines_are_scored_on_the_classes_of_their_run(folder, labels, tmp_path):
    summaries = []
    for name in ("a.jsonl", "bag"):
        assert detect(folder, tmp_path / name, {"device": "cpu", "classes": "car"}) == 6
        summaries.append(evaluate(tmp_path / name, labels, tmp_path / f"{name}-report"))
    assert [list(summary["by_class"]) for summary in summaries] == [["car"], ["car"]]
    assert summaries[0]["overall"]["map"] == pytest.approx(summaries[1]["overall"]["map"])
