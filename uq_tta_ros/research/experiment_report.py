"""The paper's tables and figures, as CSV files and one page."""

import csv
from collections.abc import Callable, Sequence
from functools import cache
from itertools import zip_longest
from pathlib import Path

import numpy as np

from uq_tta_ros.checks import Json
from uq_tta_ros.evaluation.bootstrap import Bootstrap, Figure
from uq_tta_ros.evaluation.matching import Matches
from uq_tta_ros.evaluation.metrics import Measures, measure, measure_as_paper
from uq_tta_ros.report.pages import chart, render
from uq_tta_ros.research.paper import CLAIMS, METRICS, SWEEPS, TABLES, Claim, Sweep, Table
from uq_tta_ros.settings import Method

Draws = Callable[[int, Method, str], np.ndarray]  # by experiment, method and metric
Cells = dict[str, dict[str, tuple[Figure, float | None]]]  # ours and the paper's, by row and metric


def write_experiments(
    folder: Path, experiments: list[int], results: dict[Method, Matches], groups: np.ndarray, summary: Json
) -> None:
    bootstrap = Bootstrap(groups)

    @cache
    def measures(method: Method, swept: bool, with_map: bool) -> Measures:
        matches = Matches(results[method].found.copy(), results[method].labelled)
        # A sweep scores every centre. A wide cluster lowers the score, and min_score would hide what that costs.
        matches.found["published"] |= swept
        return bootstrap.draws(measure if with_map else measure_as_paper, matches)

    def draws(experiment: int, method: Method, metric: str) -> np.ndarray:
        return measures(method, experiment in (1, 2), metric == "map")[metric]

    charts: dict[str, str] = {}
    for sweep in (sweep for sweep in SWEEPS if sweep.experiment in experiments):
        _sweep(folder, sweep, draws, charts)
    tables = [(table, _table(folder, table, draws)) for table in TABLES if table.experiment in experiments]
    claims = [(claim, *_judge(claim, draws)) for claim in CLAIMS if claim.experiment in experiments]
    rows = [[claim.experiment, claim.text, claim.metric, *_cells(gain), outcome] for claim, gain, outcome in claims]
    _write_csv(folder / "claims.csv", ["experiment", "claim", "metric", "gain", "low", "high", "outcome"], rows)
    page = render("experiments.html", summary=summary, metrics=METRICS, claims=claims, tables=tables, charts=charts)
    (folder / "experiments.html").write_text(page, encoding="utf-8")


def _sweep(folder: Path, sweep: Sweep, draws: Draws, charts: dict[str, str]) -> None:
    points = {key: Figure.of(draws(sweep.experiment, method, sweep.metric)) for key, method in sweep.points.items()}
    rows = [[*key, *_cells(figure)] for key, figure in points.items()]
    _write_csv(folder / f"figure-{sweep.number}.csv", [sweep.series, sweep.axis, sweep.metric, "low", "high"], rows)
    with chart(charts, f"Figure {sweep.number}: {METRICS[sweep.metric]}", sweep.axis, METRICS[sweep.metric]) as axes:
        for series in dict.fromkeys(key[0] for key in points):
            line = np.array([(x, figure.value) for (name, x), figure in points.items() if name == series], float)
            axes.plot(*line.T, ".-", label=str(series))
        axes.legend(title=sweep.series, ncols=2)
        if sweep.number in (3, 4) and any(figure.value for figure in points.values()):
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_minor_formatter("")


def _table(folder: Path, table: Table, draws: Draws) -> Cells:
    cells: Cells = {
        name: {
            metric: (Figure.of(draws(table.experiment, method, metric)), paper)
            for metric, paper in zip_longest(METRICS, printed)
        }
        for name, (method, printed) in table.rows.items()
    }
    header = ["method", *(f"{metric}{end}" for metric in METRICS for end in ("", "_low", "_high", "_paper"))]
    rows = [[name, *(v for ours, paper in row.values() for v in (*_cells(ours), paper))] for name, row in cells.items()]
    _write_csv(folder / f"{table.file}.csv", header, rows)
    return cells


def _judge(claim: Claim, draws: Draws) -> tuple[Figure, str]:
    """The gain is positive where the claim is right."""
    better, worse = (draws(claim.experiment, method, claim.metric) for method in (claim.better, claim.worse))
    gain = Figure.of(better - worse if claim.metric == "map" else worse - better)
    low, high = gain.interval or (0, 0)
    return gain, "holds" if low > 0 else "does not hold" if high < 0 else "not shown"


def _cells(figure: Figure) -> list[float | None]:
    return [None if value is None else round(value, 4) for value in (figure.value, *(figure.interval or (None, None)))]


def _write_csv(path: Path, header: list[str], rows: Sequence[Sequence[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
