"""Frames from image files, folders and video."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from uq_tta_ros.errors import InputError, PartialInputError
from uq_tta_ros.outputs.message_types import COMPRESSED_IMAGE
from uq_tta_ros.outputs.messages import new
from uq_tta_ros.sources.compressed import decode_file, inspect
from uq_tta_ros.sources.frames import Frame, Source

IMAGE_SUFFIXES = (".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")


def natural_order(path: Path) -> list[str | int]:
    """A sort key that puts frame 2 before frame 10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", str(path)))]


def folder_source(folder: Path) -> Source:
    files = [
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in IMAGE_SUFFIXES
        and not file.is_dir()
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
    ]
    if not files:
        raise InputError(f"{folder} holds no images and no bag")
    return image_source(sorted(files, key=natural_order), folder)


def image_source(files: list[Path], root: Path) -> Source:
    frames = [
        Frame(file.relative_to(root).as_posix(), partial(_decode, file), partial(_file_message, file)) for file in files
    ]
    return Source(lambda: iter(frames), len(frames), [frame.name for frame in frames])


def _decode(file: Path) -> np.ndarray:
    return decode_file(file.read_bytes())


def _file_message(file: Path, header: Any) -> Any:
    data = file.read_bytes()
    kind, upright = inspect(data)
    if kind in ("jpeg", "png") and upright:  # ROS ignores EXIF, so a turned photo is stored as it is shown
        return new(COMPRESSED_IMAGE, header, kind, np.frombuffer(data, np.uint8))
    return _png_message(decode_file(data), header)


def _png_message(image: np.ndarray, header: Any) -> Any:
    return new(COMPRESSED_IMAGE, header, "png", cv2.imencode(".png", image)[1].reshape(-1))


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
                f"{path.stem}-{index:07}", partial(np.asarray, image), partial(_png_message, image), stamp, stamp
            )
        # The count is an estimate for some containers, so the time must fall short too.
        if index < count - 2 and rate > 0 and stamp / 1e9 < 0.95 * (count - 1) / rate:
            raise PartialInputError(f"{path} breaks off after frame {index} of {count}")

    return Source(read, count if count > 0 else None)
