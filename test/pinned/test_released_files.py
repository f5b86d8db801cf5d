"""What users stored with a release opens whole, and gives the figures that it gave then."""

import json

import numpy as np
import pytest
from conftest import DATA

RELEASES = sorted(path.name for path in (DATA / "released").glob("*")) or ["7513aa5"]


@pytest.fixture(params=RELEASES)
def release(request, data):
    return data / "released" / request.param


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def figures(metrics):
    parts = {"overall": metrics["overall"], "paper": metrics["paper"]}
    parts |= {f"{key} {name}": part for key in ("by_class", "by_size") for name, part in metrics[key].items()}
    return {f"{name} {key}": value for name, part in parts.items() for key, value in part.items() if key != "intervals"}


@pytest.mark.parametrize("stored", ["detections.jsonl", "detections-bag"])
def test_stored_detections_give_the_stored_figures(cli, release, labels, tmp_path, stored):
    cli("evaluate", release / stored, "--labels", labels, "--out", tmp_path)
    now, then = (json.loads((folder / "metrics.json").read_text()) for folder in (tmp_path, release))
    assert now["format"] == then["format"] and then.keys() <= now.keys()
    expected = figures(then)
    if stored == "detections-bag":
        expected["overall map_all"] = None  # a bag has no faint detections
    else:
        assert now["settings"] == then["settings"]
    assert {key: figures(now)[key] for key in expected} == pytest.approx(expected)


def test_a_stored_calibration_gives_the_stored_answers(cli, release, folder, tmp_path):
    then = lines(release / "with-calibration.jsonl")
    flags = [f"--{name}={then[0]['settings'][name]}" for name in ("method", "model", "precision", "device")]
    cli("detect", folder, "--out", tmp_path / "a.jsonl", "--calibration", release / "calibration.json", *flags)
    now = {line["name"]: line["detections"] for line in lines(tmp_path / "a.jsonl")}
    assert len(now) == len(then)
    for line in then:
        for old, new in zip(line["detections"], now[line["name"]], strict=True):
            assert (new["label"], new["calibrated"]) == (old["label"], old["calibrated"])
            assert new["box"] == pytest.approx(old["box"], abs=0.02)
            assert new["score"] == pytest.approx(old["score"], abs=1e-3)
            gated = [np.array(one["covariance"]) * one["gate95"] / 9.49 for one in (new, old)]
            np.testing.assert_allclose(*gated, rtol=3e-3, atol=0.02)
