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
        for key in ("map", "map_all", "recall", "nll", "coverage", "ece"):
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


@pytest.fixture(scope="module")
def saved(files, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved")
    (path / "in").mkdir()
    for file in files[:12]:
        (path / "in" / file.name).symlink_to(file)
    detect(path / "in", path / "a.jsonl", {"device": "cpu"})
    return path / "a.jsonl"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda x1, y1, x2, y2: (x1, y1, x2, y2), None),
        (lambda x1, y1, x2, y2: (x1 / 2, y1 / 1.125, x2 / 2, y2 / 1.125), "x is multiplied by 2.00 and y by 1.1"),
        (lambda x1, y1, x2, y2: (x1 * 0.9, y1 * 0.9, x2 * 0.9, y2 * 0.9), "resized frames"),
        (lambda x1, y1, x2, y2: (x1, y1, x2 - x1, y2 - y1), "a width and a height where a second corner"),
        (lambda x1, y1, x2, y2: (y1, x1, y2, x2), "swapped"),
        (lambda x1, y1, x2, y2: (1280 - x1, 720 - y1, 1280 - x2, 720 - y2), "other frames"),
    ],
)
def test_labels_that_do_not_fit_get_a_likely_cause_and_no_verdict(cli, saved, labels, tmp_path, change, cause):
    frames, keys = json.loads(labels.read_text()), ("x1", "y1", "x2", "y2")
    for box in (label["box2d"] for frame in frames for label in frame["labels"]):
        box.update(zip(keys, change(*map(box.get, keys))))
    (tmp_path / "labels.json").write_text(json.dumps(frames))
    printed = cli("evaluate", saved, "--labels", tmp_path / "labels.json", "--out", tmp_path)
    assert ("It found" in printed) == (cause is None) and (cause or "") in printed


def test_wrong_class_names_and_unlabelled_classes_are_not_blamed_on_the_detector(cli, saved, labels, tmp_path):
    flags = ("evaluate", saved, "--labels", labels, "--out", tmp_path, "--overwrite")
    assert "bus is detected as car" in cli(*flags, "--map", "car=bus", "--map", "person=bus")
    (tmp_path / "labels.json").write_text(labels.read_text().replace('"car"', '"other thing"'))
    assert "the labels hold no car" in cli(*flags, "--labels", tmp_path / "labels.json")


def test_only_the_labelled_frames_can_be_run_and_that_is_suggested(cli, folder, labels, tmp_path, caplog):
    name = min(folder.iterdir()).name
    (tmp_path / "one.json").write_text(
        json.dumps([one for one in json.loads(labels.read_text()) if one["name"] == name])
    )
    for flags, count in (([], 6), (["--labelled-only"], 1)):
        cli("replay", folder, "--labels", tmp_path / "one.json", "--out", tmp_path, "--overwrite", *QUICK, *flags)
        assert len(list(read_jsonl(tmp_path / "detections.jsonl"))) == count
    assert caplog.text.count("--labelled-only") == 1
