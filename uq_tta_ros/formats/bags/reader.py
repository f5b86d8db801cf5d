"""Reads the messages of a ROS 1 or ROS 2 bag: a folder or a bare file, split, compressed or cut off."""

import logging
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import yaml

from uq_tta_ros.errors import InputError, PartialInputError
from uq_tta_ros.formats.bags.storage import Part
from uq_tta_ros.formats.files import name_within, natural_order, some_of
from uq_tta_ros.formats.images.folders import IMAGE_SUFFIXES
from uq_tta_ros.formats.messages.records import Record

log = logging.getLogger(__name__)
_SUFFIXES = (".mcap", ".db3", ".bag", ".mcap.zstd", ".db3.zstd", ".bag.active")


class Bag:
    def __init__(self, path: Path, parts: list[Part]) -> None:
        self.path, self._parts = path, parts
        self.counts = sum((part.counts for part in parts), Counter())

    def topics(self, kinds: Collection[str]) -> dict[str, int]:
        """The number of messages on each topic of these types."""
        return {topic: count for (topic, kind), count in sorted(self.counts.items()) if kind in kinds}

    def choose(self, kinds: Collection[str], what: str, topic: str | None, unless: tuple[str, ...] = ()) -> str:
        """A topic with an ending in `unless` is taken only by its name, or if there is no other."""
        topics = self.topics(kinds)
        if not topics:
            for _ in self.records(""):  # if the bag is broken, that is the true cause
                pass
            raise InputError(f"{self.path} has no {what} messages")
        named = [name for name in topics if topic is None or name.strip("/") == topic.strip("/")]
        chosen = [name for name in named if not name.endswith(unless)] or named
        if len(chosen) != 1:
            problem = f"has no {what} topic {topic}" if topic else f"has several {what} topics"
            raise InputError(f"{self.path} {problem}; choose with --topic from: {', '.join(topics)}")
        return chosen[0]

    def first(self, topic: str, kind: str) -> Record | None:
        if (topic, kind) in self.counts:
            with suppress(PartialInputError):  # reading the rest reports it
                return next(self.records(topic), None)
        return None

    def records(self, *topics: str) -> Iterator[Record]:
        """All that can be read, in the order recorded. Only then does it raise for a broken part."""
        errors = []
        for part in self._parts:
            try:
                yield from part.records(*topics)
            except PartialInputError as error:
                errors.append(error)
        if errors:
            raise errors[0]


def is_bag(path: Path) -> bool:
    """A folder with pictures beside a bag's files is taken for the pictures, unless it has the bag's metadata."""
    if path.is_dir():
        return bool(_bag_files(path)) and ((path / "metadata.yaml").exists() or not _pictures(path, "[!.]*"))
    return path.name.endswith(_SUFFIXES) or path.name == "metadata.yaml"


def refuse_bag_options(path: Path, topic: str | None, names: Path | None) -> None:
    if topic or names:
        raise InputError(f"--topic and --names are for bags, and {path} is not one")


@contextmanager
def open_bag(path: Path) -> Iterator[Bag]:
    place = path.parent if path.name == "metadata.yaml" else path
    files = _files(place)
    beside = (*_bag_files(place), *_pictures(place, "**/[!.]*")) if path.is_dir() else ()
    if others := [name_within(place, file) for file in beside if file not in files]:
        log.warning("Left out, since they are no part of the bag %s: %s", path, some_of(others))
    with ExitStack() as stack:
        yield Bag(path, [Part(file, stack) for file in files])


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    metadata = path / "metadata.yaml"
    if not metadata.exists():  # the recorder writes it last, so a crash leaves none
        files = _bag_files(path)
        if len({file.name.rpartition("_")[0] or file.name for file in files}) > 1:
            raise InputError(f"{path} holds several bags; name one of: {', '.join(file.name for file in files)}")
        return files
    try:
        listed = yaml.safe_load(metadata.read_bytes())["rosbag2_bagfile_information"]["relative_file_paths"]
        files = [path / Path(name).name for name in listed]
    except (KeyError, TypeError, yaml.YAMLError):
        raise InputError(f"{metadata} does not list the bag's files; without it, those beside it are read") from None
    if missing := [file.name for file in files if not file.exists()]:
        raise InputError(
            f"{path} is missing {len(missing)} of its {len(files)} parts, such as {missing[0]}; "
            "name a part's file to read it alone"
        )
    return files


def _bag_files(folder: Path) -> list[Path]:
    files = (file for file in folder.glob("[!.]*") if file.name.endswith(_SUFFIXES) and file.is_file())
    return sorted(files, key=natural_order)


def _pictures(folder: Path, pattern: str) -> list[Path]:
    return [file for file in folder.glob(pattern) if file.suffix.lower() in IMAGE_SUFFIXES]
