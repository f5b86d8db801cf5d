"""What a run shows without labels, gathered in one pass and in a bounded memory."""

import heapq
from collections import Counter, deque
from statistics import median

import numpy as np

from uq_tta_ros.checks import Json
from uq_tta_ros.evaluation.expected import Expected
from uq_tta_ros.formats.result import Result

SERIES = "frames", "objects", "expected_mistakes", "blind", "frozen", "lost"
HARDEST = 8
_USUAL_SCORE = 0.25  # `doubt` is the mistakes to expect for each detection above this, whatever the run's min_score
_BINS = 256  # of a camera's time. When they are full, each two become one
_GAP, _PAUSE_NS = 1.6, 60 * 10**9  # in periods, beyond which frames were lost; and beyond which the recorder was off
_STRETCH_NS = 3 * 10**9  # of each, only the hardest frame is shown


class Timeline:
    """Of one camera in one input."""

    def __init__(self, first: Result) -> None:
        self.stamped = bool(first.stamp_ns) or first.name.endswith("-0000001")  # a video starts at 0
        self.step = 0.01 if self.stamped else 1.0  # of a bin, in seconds or else in frames
        self.bins, self.time = np.zeros((_BINS, len(SERIES))), 0.0
        self._last: Result | None = None
        self._periods: deque[int] = deque(maxlen=15)

    def add(self, result: Result) -> None:
        last, self._last, lost = self._last, result, int(result.dropped)
        if last and self.stamped and (gap := result.stamp_ns - last.stamp_ns) > 0:
            self.time += gap / 1e9
            if len(self._periods) >= 2 and _GAP * (usual := median(self._periods)) < gap < _PAUSE_NS:
                lost += round(gap / usual) - 1
            self._periods.append(gap)
        elif last and not self.stamped:
            self.time += 1
            lost += result.index - last.index - 1 if result.index and last.index is not None else 0
        while self.time >= self.step * _BINS:
            self.bins = np.vstack([self.bins[::2] + self.bins[1::2], np.zeros_like(self.bins[::2])])
            self.step *= 2
        blind = result.detections.blind
        frozen = bool(last and result.checksum is not None and result.checksum == last.checksum and not blind)
        row = not result.dropped, len(result.detections), Expected.of(result).mistakes, blind, frozen, lost
        self.bins[int(self.time / self.step)] += row


class Overview:
    def __init__(self) -> None:
        self.timelines: dict[tuple[str, str], Timeline] = {}
        self.classes, self.causes, self.counts = Counter[str](), Counter[str](), Counter[str]()
        self._doubt = 0.0
        self._hardest: list[tuple[float, int, Result]] = []
        self._stretches: dict[tuple[str, str], tuple[float, int, Result]] = {}

    def add(self, result: Result) -> None:
        stream, found = (result.source, result.camera), result.detections
        if stream not in self.timelines:
            self.timelines[stream] = Timeline(result)
        self.timelines[stream].add(result)
        self.classes.update(found.labels.tolist())
        self.causes.update([found.blind_cause] * found.blind)
        self.counts.update(lines=1, uncalibrated=int((~found.calibrated).sum()), with_faint=result.faint is not None)
        scores = np.append(found.scores, [] if result.faint is None else result.faint.scores)
        self._doubt += float(np.where(scores > _USUAL_SCORE, 1 - scores, scores).sum())
        self.counts.update(usual=int((scores > _USUAL_SCORE).sum()))
        if result.unfamiliar is not None:
            self.counts.update(judged=len(found), unfamiliar=result.unfamiliar)
        entry, held = (Expected.of(result).mistakes, -self.counts["lines"], result), self._stretches.get(stream)
        if held and not (result.stamp_ns and abs(result.stamp_ns - held[2].stamp_ns) < _STRETCH_NS):
            self._hardest, held = heapq.nlargest(HARDEST, [*self._hardest, held]), None
        self._stretches[stream] = max(entry, held) if held else entry

    def hardest(self) -> list[Result]:
        return [
            result
            for mistakes, _, result in heapq.nlargest(HARDEST, [*self._hardest, *self._stretches.values()])
            if mistakes
        ]

    def summary(self) -> Json:
        counts, totals = self.counts, {stream: one.bins.sum(0) for stream, one in self.timelines.items()}
        return _named(sum(totals.values(), np.zeros(len(SERIES)))) | {
            "cameras": [
                {"input": source, "camera": camera} | _named(sums) for (source, camera), sums in totals.items()
            ],
            "by_class": dict(self.classes.most_common()),
            "blind_causes": dict(self.causes.most_common()),
            "has_faint": bool(counts["with_faint"]),
            "uncalibrated": counts["uncalibrated"],
            "doubt": self._doubt / counts["usual"] if counts["usual"] else None,
            "unfamiliar_share": counts["unfamiliar"] / counts["judged"] if counts["judged"] else None,
        }


def _named(sums: np.ndarray) -> Json:
    return {name: value if name == "expected_mistakes" else round(value) for name, value in zip(SERIES, sums.tolist())}
