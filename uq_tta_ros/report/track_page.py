"""The report on tracks."""

from collections import defaultdict

import numpy as np
from matplotlib.axes import Axes

from uq_tta_ros.checks import Json
from uq_tta_ros.detections import CHI2_95_2D
from uq_tta_ros.drawing.tracks import track_colour
from uq_tta_ros.evaluation.tracks import Pair, TrackScores, level_of
from uq_tta_ros.report.pages import chart, render
from uq_tta_ros.report.track_verdict import track_verdict

_MOST_DRAWN = 60  # objects


def track_page(scores: TrackScores, summary: Json) -> str:
    charts: dict[str, str] = {}
    if pairs := scores.placed():
        pairs = [one for one in pairs if one.line.frame == pairs[0].line.frame]
        level = level_of(pairs[0].line)
        title = "From above: labels in grey, and tracks with their last 95% ellipse"
        x, y = (f"{'xyz'[axis]} in {pairs[0].line.frame}, m" for axis in level)
        with chart(charts, title, x, y, size=(7, 6)) as axes:
            _from_above(axes, pairs, level)
        with chart(charts, "Error against range", "Range, m", "Error from above, m", size=(7, 6)) as axes:
            some = pairs[:: 1 + len(pairs) // 3000]
            errors = [np.linalg.norm((one.line.metric["position"][one.row] - one.true)[level]) for one in some]
            axes.scatter([one.distance for one in some], errors, s=4, alpha=0.5)
    return render("tracks.html", summary=summary, verdict=track_verdict(summary), charts=charts)


def _from_above(axes: Axes, pairs: list[Pair], level: list[int]) -> None:
    trues, tracks = defaultdict[str, list[np.ndarray]](list), defaultdict[int, list[Pair]](list)
    for one in pairs:
        if one.identity in trues or len(trues) < _MOST_DRAWN:
            trues[one.identity].append(one.true[level])
            tracks[int(one.line.ids[one.row])].append(one)
    for true_path in trues.values():
        axes.plot(*np.transpose(true_path), color="0.6", linewidth=3, marker="o", markersize=2)
    circle = np.exp(np.linspace(0, 2j * np.pi, 33))
    for number, path in tracks.items():
        places, last = np.array([one.line.metric["position"][one.row][level] for one in path]), path[-1]
        root = np.linalg.cholesky(CHI2_95_2D * last.line.metric["position_covariance"][last.row][np.ix_(level, level)])
        axes.plot(*places.T, color=track_colour(number), linewidth=1)
        axes.plot(*(places[-1, :, None] + root @ [circle.real, circle.imag]), color=track_colour(number), linewidth=0.5)
        axes.annotate(str(number), places[-1], fontsize=6)
    drawn = [one for path in tracks.values() for one in path]
    poses = {one.line.stamp_ns: one.line.camera_pose for one in drawn if one.line.camera_pose is not None}
    route = np.reshape([poses[stamp][level, 3] for stamp in sorted(poses)], (-1, 2))
    axes.plot(*route.T, "k.", markersize=2, label="The camera")
    axes.legend()
    axes.set_aspect("equal", "datalim")
