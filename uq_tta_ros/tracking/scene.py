"""Takes frames, transforms and points in the order in which they come, and tracks in the order of their stamps.

The node and `uq-tta track` both feed it, so they give the same tracks.
"""

from bisect import insort
from collections import Counter
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from uq_tta_ros.settings import ROAD_CLASSES
from uq_tta_ros.track_settings import TrackSettings
from uq_tta_ros.tracking.surroundings import SECOND, Surroundings
from uq_tta_ros.tracking.tracker import Tracker
from uq_tta_ros.tracking.tracks import Answer, Look

_PATIENCE = SECOND // 4  # of stamps, for which a frame waits for its TF, its points, and other cameras' earlier frames
_JUMP = SECOND  # a frame that is older than its camera's last by more than this may be from a clock that went back


class _Pace(NamedTuple):
    stamp_ns: int  # of a camera's newest frame
    period_ns: int


class Scene:
    _first_ns: int | None

    def __init__(self, settings: TrackSettings) -> None:
        self.settings, self.surroundings = settings, Surroundings(settings)
        self.counts = Counter[str]()  # of what went wrong
        self._ids, self._names = count(1), tuple[str, ...](ROAD_CLASSES)
        self._start_afresh()

    def add(self, look: Look) -> Iterator[Answer]:
        """The answers that are due with it. Each frame gets one, now or later."""
        pace, stamp = self._paces.get(look.camera), look.stamp_ns
        if pace and stamp < pace.stamp_ns:
            # One old frame is a late message. When the next one follows on from it, the clock has gone back.
            earlier, self._late[look.camera] = self._late.get(look.camera), stamp
            if earlier is None or not earlier < stamp < pace.stamp_ns - _JUMP // 2:
                self.counts["late"] += 1
                yield Answer(look, None)
                return
            yield from self.due(waiting=False)
            self.counts["clock_jumps"] += 1
            self.surroundings.forget_after(stamp + _JUMP)
            self._start_afresh()
            pace = None
        self._late.pop(look.camera, None)
        self._paces[look.camera] = _Pace(stamp, stamp - pace.stamp_ns if pace else 0)
        self._first_ns = stamp if self._first_ns is None else self._first_ns
        insort(self.waiting, look, key=lambda look: (look.stamp_ns, look.camera))
        yield from self.due()

    def due(self, waiting: bool = True) -> Iterator[Answer]:
        """Call it after adding to the `surroundings`; and without `waiting` once no more is coming."""
        while self.waiting and not (waiting and self._must_wait(self.waiting[0])):
            yield self._track(self.waiting.pop(0))

    def _must_wait(self, look: Look) -> bool:
        stamp = look.stamp_ns
        if self._paces[look.camera].stamp_ns > stamp + _PATIENCE or len(self.waiting) > 64 * len(self._paces):
            return False
        for camera, (last, period) in self._paces.items():
            coming = last + period * 9 // 10  # the soonest that its next frame can be from
            if camera != look.camera and last < stamp and coming <= stamp < last + 2 * period + _PATIENCE:
                return True
        return self.surroundings.awaited(look, starting=stamp - (self._first_ns or stamp) < _PATIENCE)

    def _track(self, look: Look) -> Answer:
        if look.found.blind:
            return Answer(look, None)
        place = self.surroundings.place(look)
        key = place.frame if place.view else "", "" if place.view and place.frame else look.camera
        # A detector that has not said its classes shows them one by one.
        self._names = names = look.found.names or tuple(
            dict.fromkeys([*self._names, *look.found.labels.tolist(), *look.faint.labels.tolist()])
        )
        if key not in self._trackers or self._trackers[key].names != names:
            settings = self.settings
            self._trackers[key] = Tracker(names, settings.sizes, settings.min_track_score, self._ids, place.carried)
        tracks = self._trackers[key].step(look, place.view, self.surroundings.points(look, place))
        if not place.view:
            return Answer(look, tracks, lacking=tuple(place.lacking))
        pose = place.view.pose
        return Answer(look, tracks, place.frame, pose, pose[:3, :3] @ place.view.up, tuple(place.lacking))

    def _start_afresh(self) -> None:
        self._trackers: dict[tuple[str, str], Tracker] = {}  # by frame; and by camera, where nothing relates them
        self.waiting: list[Look] = []
        self._paces: dict[str, _Pace] = {}
        self._late: dict[str, int] = {}
        self._first_ns = None
