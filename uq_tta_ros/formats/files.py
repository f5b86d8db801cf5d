"""Lists the files of a folder as people mean it."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from uq_tta_ros.checks import readable

_NOT_THE_USERS = (".", "__MACOSX", "@eaDir")  # hidden files, and what macOS and Synology leave beside real ones


def natural_order(path: Path) -> list[str | int]:
    """A sort key that puts frame 2 before frame 10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", str(path)))]


def files_under(folder: Path, unreadable: Callable[[OSError], None]) -> list[Path]:
    """In subfolders too, linked or not. A folder that two paths lead to is listed once, by its own if it has one."""
    files, seen, roots = [], set(), [folder]
    for root in roots:
        for place, folders, names in os.walk(root, onerror=unreadable):
            if (real := os.path.realpath(place)) in seen:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if not name.startswith(_NOT_THE_USERS))
            roots += [link for name in folders if _leads_aside(link := Path(place, name), folder)]
            files += [Path(place, name) for name in names if not name.startswith(_NOT_THE_USERS)]
    return sorted(files, key=natural_order)


def _leads_aside(link: Path, folder: Path) -> bool:
    """A link back to a folder above would take in all that lies beside this one."""
    return link.is_symlink() and not folder.resolve().is_relative_to(link.resolve())


def name_within(folder: Path, file: Path) -> str:
    return readable(file.relative_to(folder).as_posix())


def some_of(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
