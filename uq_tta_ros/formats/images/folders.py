"""Frames from image files and folders, and pictures into a folder."""

import logging
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path, PurePosixPath

import cv2
import numpy as np

from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.files import files_under, name_within, some_of
from uq_tta_ros.formats.frames import Frame, Source
from uq_tta_ros.formats.images.compressed import decode_file, decode_page, inspect, plain_jpeg, tiff_pages
from uq_tta_ros.formats.messages.images import png_message
from uq_tta_ros.formats.messages.types import CompressedImage, Header
from uq_tta_ros.pictures import Jpeg

log = logging.getLogger(__name__)
_TIFF = (".tif", ".tiff")
_JPEG, _NETPBM = (".jpg", ".jpeg", ".jpe", ".jfif"), (".pbm", ".pgm", ".pnm", ".ppm")
IMAGE_SUFFIXES = (*_JPEG, *_NETPBM, *_TIFF, ".png", ".bmp", ".webp", ".jp2", ".j2k", ".avif", ".heic", ".heif")
# Labels and notes, which nobody takes for frames.
_TEXT = (".txt", ".json", ".jsonl", ".xml", ".yaml", ".yml", ".csv", ".ini", ".md", ".html", ".names", ".data")


def folder_source(folder: Path) -> Source:
    problems: list[OSError] = []
    files = [file for file in files_under(folder, problems.append) if file.suffix.lower() not in _TEXT]
    pictures = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
    others = [name_within(folder, file) for file in files if file.suffix.lower() not in IMAGE_SUFFIXES]
    if not pictures:
        advice = f"; name one of the files in it: {some_of(others)}" if others else ""
        raise problems[0] if problems else InputError(f"{folder} holds no images and is no bag{advice}")
    if others:
        log.warning("Left out, since they are not pictures (give a bag or video by its own name): %s", some_of(others))
    source = image_source(pictures, folder)
    for problem in problems:
        source.note(str(problem))
    return source


def image_source(files: list[Path], root: Path) -> Source:
    pages, problems = dict[Path, list[int]](), []
    for file in (file for file in files if file.suffix.lower() in _TIFF):
        try:
            pages[file] = tiff_pages(file)
        except (InputError, OSError) as error:
            problems.append(f"{name_within(root, file)}: {error}")

    def frames() -> Iterator[Frame]:
        numbers = count()
        for file in files:
            name = name_within(root, file)
            yield Frame(
                name,
                partial(_decode, file),
                partial(_file_message, file),
                jpeg=partial(_jpeg, file),
                number=next(numbers),
            )
            for page in pages.get(file, ()):
                decode, message = partial(decode_page, file, page), partial(_page_message, file, page)
                yield Frame(f"{name}#{page + 1}", decode, message, number=next(numbers))

    source = Source(frames, len(files) + sum(map(len, pages.values())), files=files)
    for problem in problems:
        source.note(problem)
    return source


def _decode(file: Path) -> np.ndarray:
    return decode_file(file.read_bytes())


def _jpeg(file: Path) -> Jpeg | None:
    return plain_jpeg(file.read_bytes()) if file.suffix.lower() in _JPEG else None


def _file_message(file: Path, header: Header) -> CompressedImage:
    data = file.read_bytes()
    kind, upright = inspect(data)
    if kind in ("jpeg", "png") and upright:  # ROS ignores EXIF, so a turned photo is stored as it is shown
        return CompressedImage(header, kind, np.frombuffer(data, np.uint8))
    return png_message(decode_file(data), header)


def _page_message(file: Path, page: int, header: Header) -> CompressedImage:
    return png_message(decode_page(file, page), header)


class PictureFolder:
    """Saves images under their frames' names."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._written: set[Path] = set()

    def save(self, name: str, image: np.ndarray) -> Path:
        return self.write(name.removesuffix(".jpg"), ".jpg", cv2.imencode(".jpg", image)[1].tobytes())

    def write(self, stem: str, suffix: str, content: bytes) -> Path:
        # A name may come from someone else's bag, and must not lead out of the folder.
        *folders, stem = [part for part in PurePosixPath(stem).parts if part.strip("/.")] or ["frame"]
        path, copies = self.folder.joinpath(*folders, stem + suffix), 1
        while path in self._written:
            copies += 1
            path = path.with_name(f"{stem}-{copies}{suffix}")
        self._written.add(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)  # it may be a link to a source picture
        path.write_bytes(content)
        return path
