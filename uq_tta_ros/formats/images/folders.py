"""Frames from image files and folders, and pictures into a folder."""

import re
from functools import partial
from pathlib import Path, PurePosixPath

import cv2
import numpy as np

from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.frames import Frame, Source
from uq_tta_ros.formats.images.compressed import decode_file, inspect
from uq_tta_ros.formats.messages.images import png_message
from uq_tta_ros.formats.messages.types import CompressedImage, Header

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


def _file_message(file: Path, header: Header) -> CompressedImage:
    data = file.read_bytes()
    kind, upright = inspect(data)
    if kind in ("jpeg", "png") and upright:  # ROS ignores EXIF, so a turned photo is stored as it is shown
        return CompressedImage(header, kind, np.frombuffer(data, np.uint8))
    return png_message(decode_file(data), header)


class PictureFolder:
    """Saves images under their frames' names."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._written: set[Path] = set()

    def save(self, name: str, image: np.ndarray) -> Path:
        # A name may come from someone else's bag, and must not lead out of the folder.
        parts = [part for part in PurePosixPath(name).parts if part.strip("/.")] or ["frame"]
        stem = parts.pop().removesuffix(".jpg")
        path, copies = self.folder.joinpath(*parts, f"{stem}.jpg"), 1
        while path in self._written:
            copies += 1
            path = path.with_name(f"{stem}-{copies}.jpg")
        self._written.add(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(cv2.imencode(".jpg", image)[1].tobytes())
        return path
