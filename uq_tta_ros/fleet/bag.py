"""Turns any input into a bag that keeps the frames' names."""

from dataclasses import replace
from pathlib import Path

from uq_tta_ros.formats.bags.frames import write_bag_frames
from uq_tta_ros.formats.frames import Frame
from uq_tta_ros.formats.inputs import open_source
from uq_tta_ros.formats.messages.images import image_message
from uq_tta_ros.formats.messages.types import ImageMessage, header
from uq_tta_ros.progress import progress

_START_NS = 10**9  # many tools read a stamp of 0 as "none"


def make_bag(path: Path, out: Path, *, rate: float = 10.0, raw: bool = False, topic: str | None = None) -> int:
    """Returns the number of frames. `raw` stores pixels, and not the JPEG and PNG files as they are."""

    def message(frame: Frame) -> ImageMessage:
        return image_message(frame.decode(), header(0, "")) if raw else frame.message(header(0, ""))

    with open_source(path, topic) as source:
        named = (
            (frame.name, replace(made, header=header(_START_NS + round(index * 1e9 / rate), "camera")))
            for index, (frame, made) in enumerate(progress(source.each(message), source.count, "Writing"))
        )
        count = write_bag_frames(out, named)
    source.raise_problems(count)
    return count
