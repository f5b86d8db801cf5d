"""What every source gives."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from uq_tta_ros.errors import InputError, PartialInputError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Frame:
    name: str
    decode: Callable[[], np.ndarray]  # to 8-bit BGR; put off, since not every reader needs every picture
    message: Callable[[Any], Any]  # given a header, the frame as an Image or CompressedImage, losing nothing
    stamp_ns: int = 0
    time_ns: int = 0  # when it was recorded
    frame_id: str = ""


@dataclass
class Source:
    """Frames that can be gone through more than once. Going through them survives a bad frame or a broken file."""

    read: Callable[[], Iterator[Frame]]
    count: int | None = None
    names: list[str] | None = None  # where they are known without reading the frames
    camera_info: Any = None  # a message, where a bag has one for these frames
    problems: list[str] = field(default_factory=list)

    def __iter__(self) -> Iterator[Frame]:
        try:
            yield from self.read()
        except PartialInputError as error:
            self.note(str(error))

    def images(self, wanted: Callable[[Frame], Any] = lambda frame: True) -> Iterator[tuple[Frame, np.ndarray]]:
        for frame in filter(wanted, self):
            try:
                image = frame.decode()
            except (InputError, OSError) as error:
                self.note(f"{frame.name}: {error}")
            else:
                yield frame, image

    def note(self, problem: str) -> None:
        if problem not in self.problems[-1:]:
            log.log(logging.WARNING if len(self.problems) < 10 else logging.DEBUG, "%s", problem)
            self.problems.append(problem)

    def raise_problems(self) -> None:
        """Call it once the good frames' results are saved."""
        if self.problems:
            more = f" (and {len(self.problems) - 1} more problems)" if len(self.problems) > 1 else ""
            raise PartialInputError(f"not all of the input could be read: {self.problems[0]}{more}")
