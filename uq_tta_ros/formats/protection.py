"""Keeps a job from writing over what a user has, and finds a bad output before the work."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.frames import Source
from uq_tta_ros.settings import GivenSettings


def protect(
    overwrite: bool, *files: Path | None, inputs: Iterable[Path | None] = (), folder: Path | None = None
) -> None:
    """Refuses to replace an output unless asked to, ever to replace an input, and an output that cannot be written."""
    sources = [source for source in inputs if source and source.exists()]
    for output in filter(None, (*files, folder)):
        require_writable(output, as_folder=output is folder)
        if output.exists() and any(map(output.samefile, sources)):
            raise InputError(f"{output} is an input of this command; choose another output")
        if output.exists() and not overwrite and (not output.is_dir() or any(output.iterdir())):
            raise InputError(f"{output} exists; choose another output, or pass --overwrite")


def require_writable(output: Path, as_folder: bool) -> None:
    nearest = next(place for place in (output, *output.absolute().parents) if place.exists())
    if nearest.is_dir() != (as_folder or nearest is not output):
        raise InputError(f"cannot write {output}: {nearest} is a {'folder' if nearest.is_dir() else 'file'}")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"cannot write {output}: {nearest} is read-only")


def protect_pictures(folder: Path | None, path: Path, source: Source) -> None:
    """Drawn pictures take their frames' names, so their folder must hold none of the input's, by any link."""
    if folder is None or folder.is_file():
        return
    place = folder.resolve()
    beside = path.is_file() and path.resolve().parent == place
    holders = {parent.resolve() for parent in {file.parent for file in source.files}}
    holders |= {file.resolve().parent for file in source.files if file.is_symlink()}
    if beside or (path.is_dir() and any(holder.is_relative_to(place) for holder in (path.resolve(), *holders))):
        raise InputError(f"{folder} holds the input, or pictures of it; choose a folder outside the input")


def files_of(settings: GivenSettings | None) -> list[Path]:
    """Those that settings may name, which are inputs too."""
    values = [(settings or {}).get(name) for name in ("model", "calibration", "mask", "views", "ranges")]
    return [Path(value).expanduser() for value in values if value and isinstance(value, str | Path)]


def write_whole(path: Path, content: str | bytes) -> None:
    """An old file stays until the new one is complete, as it would not be on a full disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
        Path(folder, path.name).write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
        Path(folder, path.name).replace(path)
