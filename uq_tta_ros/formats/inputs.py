"""Frames in: images, folders, video and bags."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.bags.cameras import all_cameras
from uq_tta_ros.formats.bags.frames import bag_source
from uq_tta_ros.formats.bags.reader import is_bag, open_bag, refuse_bag_options
from uq_tta_ros.formats.frames import Source
from uq_tta_ros.formats.images.folders import IMAGE_SUFFIXES, folder_source, image_source


@contextmanager
def open_source(
    path: Path, topic: str | None = None, names: Path | None = None, every_camera: bool = False
) -> Iterator[Source]:
    """`topic` chooses among a bag's images, and `names` is a CSV that maps its stamps to names."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if is_bag(path):
        with open_bag(path) as bag:
            yield (all_cameras if every_camera else bag_source)(bag, topic, names)
        return
    refuse_bag_options(path, topic, names)
    if path.is_dir():
        yield folder_source(path)
    elif path.suffix.lower() in IMAGE_SUFFIXES:
        yield image_source([path], path.parent)
    else:
        from uq_tta_ros.formats.video import video_source  # FFmpeg is slow to load

        yield video_source(path)
