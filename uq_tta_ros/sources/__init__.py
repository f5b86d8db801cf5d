"""Frames in: images, folders, video and bags."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from uq_tta_ros.errors import InputError
from uq_tta_ros.sources.bag import is_bag, open_bag
from uq_tta_ros.sources.bag_frames import bag_source
from uq_tta_ros.sources.files import IMAGE_SUFFIXES, folder_source, image_source, video_source
from uq_tta_ros.sources.frames import Frame, Source

__all__ = ["Frame", "Source", "open_source"]


@contextmanager
def open_source(path: Path, topic: str | None = None, names: Path | None = None) -> Iterator[Source]:
    """`topic` chooses among a bag's images, and `names` is a CSV that maps its stamps to names."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if is_bag(path):
        with open_bag(path) as bag:
            yield bag_source(bag, topic, names)
    elif topic or names:
        raise InputError(f"--topic and --names are for bags, and {path} is not one")
    elif path.is_dir():
        yield folder_source(path)
    elif path.suffix.lower() in IMAGE_SUFFIXES:
        yield image_source([path], path.parent)
    else:
        yield video_source(path)
