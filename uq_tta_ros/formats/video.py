"""Frames from a video file."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from uq_tta_ros.errors import InputError, PartialInputError
from uq_tta_ros.formats.frames import Frame, Source
from uq_tta_ros.formats.messages.images import png_message


def video_source(path: Path) -> Source:
    probe = cv2.VideoCapture(str(path.resolve()))
    count, rate = int(probe.get(cv2.CAP_PROP_FRAME_COUNT)), probe.get(cv2.CAP_PROP_FPS)
    if not probe.grab() or path.suffix.lower() == ".txt":  # FFmpeg would play a text file as a terminal
        raise InputError(f"{path} is not a readable image, video or bag")
    probe.release()

    def read() -> Iterator[Frame]:
        video, index, stamp = cv2.VideoCapture(str(path.resolve())), 0, 0
        while (image := video.read()[1]) is not None:
            index, stamp = index + 1, round(video.get(cv2.CAP_PROP_POS_MSEC) * 10**6)
            # Numbered as BDD100K numbers the frames of its videos.
            yield Frame(
                f"{path.stem}-{index:07}", partial(np.asarray, image), partial(png_message, image), stamp, stamp
            )
        # The count is an estimate for some containers, so the time must fall short too.
        if index < count - 2 and rate > 0 and stamp / 1e9 < 0.95 * (count - 1) / rate:
            raise PartialInputError(f"{path} breaks off after frame {index} of {count}")

    return Source(read, count if count > 0 else None)
