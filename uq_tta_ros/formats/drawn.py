"""Where `--draw` puts its pictures: a folder, or a video for each camera."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.images.folders import PictureFolder
from uq_tta_ros.formats.protection import protect

if TYPE_CHECKING:
    from uq_tta_ros.formats.films import Film

_FILMS, _OTHER_FILMS = (".mp4", ".mkv", ".mov"), (".avi", ".webm", ".gif", ".m4v", ".mpg")
Save = Callable[[np.ndarray, str, str, int], None]  # a picture, and its frame's name, camera and stamp


def is_film(path: Path) -> bool:
    return path.suffix.lower() in _FILMS


def protect_drawn(path: Path | None, cameras: Iterable[str], overwrite: bool, inputs: Iterable[Path | None]) -> None:
    if path and path.suffix.lower() in _OTHER_FILMS:
        raise InputError(f"--draw {path}: give a folder, or a video that ends in one of {', '.join(_FILMS)}")
    if path and is_film(path):
        protect(overwrite, *_films(path, cameras).values(), inputs=inputs)
    else:
        protect(overwrite, inputs=inputs, folder=path)


@contextmanager
def open_drawn(path: Path, cameras: Iterable[str]) -> Iterator[Save]:
    places, folder = _films(path, cameras), PictureFolder(path)
    films: dict[str, Film] = {}

    def save(image: np.ndarray, name: str, camera: str, stamp_ns: int) -> None:
        if not is_film(path):
            folder.save(f"{camera}/{name}" if len(places) > 1 else name, image)
            return
        from uq_tta_ros.formats.films import Film  # FFmpeg is slow to load

        if camera not in films:
            films[camera] = stack.enter_context(closing(Film(places[camera], image)))
        films[camera].add(image, stamp_ns)

    with ExitStack() as stack:
        yield save


def _films(path: Path, cameras: Iterable[str]) -> dict[str, Path]:
    """A folder's or video's camera is ""."""
    names = {camera: re.sub(r"\W+", "-", camera.removesuffix("/compressed")).rstrip("-") for camera in cameras}
    return {camera: path.with_stem(path.stem + name) if len(names) > 1 else path for camera, name in names.items()}
