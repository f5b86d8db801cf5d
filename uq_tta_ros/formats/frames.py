"""What every source gives."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from uq_tta_ros.errors import InputError, PartialInputError
from uq_tta_ros.formats.messages.types import CameraInfo, Header, ImageMessage
from uq_tta_ros.pictures import Jpeg
from uq_tta_ros.threads import ahead

log = logging.getLogger(__name__)
PERIOD_NS = 10**8  # between frames that have no times of their own
_MOST_THREADS = 4  # more would only queue for Python's lock
Made = TypeVar("Made")


@dataclass(frozen=True)
class Frame:
    name: str
    decode: Callable[[], np.ndarray]  # to 8-bit BGR; put off, since not every reader needs every picture
    message: Callable[[Header], ImageMessage]  # the frame under that header, losing nothing
    stamp_ns: int = 0
    time_ns: int = 0  # when it was recorded
    frame_id: str = ""
    camera_info: CameraInfo | None = None
    jpeg: Callable[[], Jpeg | None] = lambda: None  # its bytes, where any JPEG decoder would give `decode`'s picture
    camera: str = ""  # its topic, in a bag
    number: int = 0  # its place in a folder or video, from 0
    index: int = 0  # among the frames that could be listed, of all cameras


@dataclass
class Source:
    """Frames that can be gone through more than once. Going through them survives a bad frame or a broken file."""

    read: Callable[[], Iterator[Frame]]
    count: int | None = None
    topic: str = ""  # in a bag, if there is one camera
    files: list[Path] = field(default_factory=list)  # of pictures
    cameras: tuple[str, ...] = ()  # a bag's topics
    problems: list[str] = field(default_factory=list)
    _noted: set[str] = field(default_factory=set)  # a second pass meets the same problems

    def __iter__(self) -> Iterator[Frame]:
        try:
            yield from self.read()
        except PartialInputError as error:
            self.note(str(error))

    def images(self, wanted: Callable[[Frame], bool] = lambda frame: True) -> Iterator[tuple[Frame, np.ndarray]]:
        return self.each(lambda frame: frame.decode(), wanted)

    def each(
        self, make: Callable[[Frame], Made], wanted: Callable[[Frame], bool] = lambda frame: True, window: int = 0
    ) -> Iterator[tuple[Frame, Made]]:
        """What can be made of each frame, up to `window` frames ahead. An unreadable one is noted and skipped."""
        for frame, making in ahead(make, filter(wanted, self), window, min(1 + window // 4, _MOST_THREADS)):
            try:
                made = making.result()
            except (InputError, OSError) as error:
                self.note(f"{frame.name}: {error}")
            else:
                yield frame, made

    def numbered(self) -> Iterator[Frame]:
        """Each with its `index`."""
        return (replace(frame, index=index) for index, frame in enumerate(self))

    def only(self, wanted: Callable[[Frame], bool], count: int) -> "Source":
        """Some of these frames, with the same list of problems."""
        return replace(self, read=lambda: filter(wanted, self.read()), count=count)

    def note(self, problem: str) -> None:
        if problem not in self._noted:
            self._noted.add(problem)
            log.log(logging.WARNING if len(self.problems) < 10 else logging.DEBUG, "%s", problem)
            self.problems.append(problem)

    def raise_problems(self, result: object = None) -> None:
        """Call it once the good frames' results are saved, with what the job would return."""
        if self.problems:
            more = f" (and {len(self.problems) - 1} more problems)" if len(self.problems) > 1 else ""
            raise PartialInputError(f"not all of the input could be read: {self.problems[0]}{more}", result)
