import csv
import json
import shutil

import pytest
from conftest import CPU
from made import share_alike

from uq_tta_ros import InputError
from uq_tta_ros.research.peers import PAPER_LOOP, PREDICT, paper_loop
from uq_tta_ros.settings import METHODS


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
    found, expected = paper_loop(plain)(street), plain.changed(method="paper")(street)
    assert share_alike(expected, found, 1.5, 0.02) >= 0.9
