"""Runs the frames of one source through the detector."""

import logging
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np

from uq_tta_ros.detector import Detector, Outcome
from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.frames import Frame, Source
from uq_tta_ros.formats.result import Result
from uq_tta_ros.geometry.lens import Lens, lens_for
from uq_tta_ros.pictures import Jpeg, Picture, UndecodableError
from uq_tta_ros.settings import LensSetting
from uq_tta_ros.threads import ahead

log = logging.getLogger(__name__)
_CHECKED_ROWS = 64  # of a picture. A live sensor's noise differs in any of them


class Lenses:
    """Gives each frame's lens, and says once for each camera why its camera_info cannot serve that `purpose`."""

    def __init__(self, setting: LensSetting, purpose: str) -> None:
        self._setting, self._purpose, self._warned = setting, purpose, set[str]()

    def of(self, frame: Frame, size: tuple[int, int]) -> Lens | None:
        if not frame.camera_info:
            return None
        try:
            return lens_for(frame.camera_info, frame.camera, frame.frame_id, size, self._setting)
        except InputError as error:
            if frame.camera not in self._warned:
                log.warning("No %s: %s, on %s", self._purpose, error, frame.camera)
            self._warned.add(frame.camera)
            return None


def detect_frames(detector: Detector, source: Source, lens: LensSetting = "auto") -> Iterator[tuple[Result, Picture]]:
    """Each frame's result, as the node would give it, with its picture."""
    lenses, blind = Lenses(lens, "bearings"), Counter[str]()
    for frame, image, (found, faint, _, unfamiliar) in outcomes(detector, source):
        height, width, _ = image.shape
        if its_lens := lenses.of(frame, (width, height)):
            found = its_lens.with_bearings(found)
        blind.update([found.blind_cause] if found.blind else [])
        origin = {"frame_id": frame.frame_id, "camera": frame.camera}
        facts = {"index": frame.index, "checksum": _checksum(image), "unfamiliar": unfamiliar}
        yield Result(frame.name, frame.stamp_ns, width, height, found, faint, **origin, **facts), image  # type: ignore[arg-type]
    for cause, count in blind.most_common():
        log.warning("Blind frames, in which nothing could be seen: %d %s", count, cause)


def _checksum(image: Picture) -> int:
    return zlib.crc32(
        image.data if isinstance(image, Jpeg) else np.ascontiguousarray(image[:: 1 + len(image) // _CHECKED_ROWS])
    )


def outcomes(detector: Detector, source: Source, pixels: bool = False) -> Iterator[tuple[Frame, Picture, Outcome]]:
    """While the caller stores one batch, the next is detected, and the one after that is read."""
    size, encoded = detector.engine.batch_size, detector.engine.decodes_jpeg and not pixels
    loaded = source.each(lambda frame: (encoded and frame.jpeg()) or frame.decode(), window=size)
    batches = iter(lambda: list(islice(loaded, size)), [])
    for batch, running in ahead(lambda batch: detector.run_batch([one for _, one in batch]), batches, window=1):
        if not isinstance(running.exception(), FloatingPointError | UndecodableError):
            yield from ((*pair, outcome) for pair, outcome in zip(batch, running.result()))
            continue
        for frame, _ in batch:  # one bad frame must not cost its neighbours
            try:
                image = frame.decode()
                outcome = detector.run(image)
            except (FloatingPointError, InputError) as error:
                source.note(f"{frame.name}: {error}")
            else:
                yield frame, image, outcome
