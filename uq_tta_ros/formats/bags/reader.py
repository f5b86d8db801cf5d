"""Reads the messages of a ROS 1 or ROS 2 bag: a folder or a bare file, split, compressed or cut off."""

import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import yaml
import zstandard
from rosbags import rosbag1, rosbag2

from uq_tta_ros.errors import InputError, PartialInputError
from uq_tta_ros.formats.bags.salvage import scan
from uq_tta_ros.formats.images.folders import natural_order
from uq_tta_ros.formats.messages.records import Record, type_name

_SUFFIXES = (".mcap", ".db3", ".bag", ".mcap.zstd", ".db3.zstd", ".bag.active")


class _Part:
    """One file of a bag. If its index cannot be used, it is read from its start instead."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self.name, self.path = path, path
        self.counts: Counter[tuple[str, str]] = Counter()  # by topic and type
        self.reader: rosbag1.Reader | rosbag2.Reader | None = None
        try:
            if path.suffix == ".zstd":
                self.path = Path(stack.enter_context(tempfile.TemporaryDirectory()), path.stem)
                with path.open("rb") as packed, self.path.open("wb") as unpacked:
                    zstandard.ZstdDecompressor().copy_stream(packed, unpacked)
            reader = rosbag1.Reader(self.path) if self._ros1 else rosbag2.Reader(self.path)
            stack.enter_context(reader)
        except Exception:  # rosbags passes on whatever its parsers raise
            with suppress(PartialInputError):
                self.counts.update((record.topic, record.kind) for record in self.records())
        else:
            self.reader = reader
            for connection in reader.connections:
                self.counts[connection.topic, type_name(connection.msgtype)] += connection.msgcount

    @property
    def _ros1(self) -> bool:
        return self.path.suffix in (".bag", ".active")

    def records(self, *topics: str) -> Iterator[Record]:
        """On these topics, or on all. An error says how far the first of them got."""
        count, time = 0, 0
        try:
            for record in self._indexed(self.reader, topics) if self.reader else scan(self.path):
                if record.topic in topics[:1]:
                    count, time = count + 1, record.time_ns
                if record.topic in topics or not topics:
                    yield record
        except Exception as error:
            where = (
                f"after {count} messages on {topics[0]}, at time {time / 1e9:.3f}" if count else "before any message"
            )
            cause = str(error) or "it ends early"
            raise PartialInputError(f"{self.name} is truncated or damaged {where}: {cause}") from None

    def _indexed(self, reader: rosbag1.Reader | rosbag2.Reader, topics: tuple[str, ...]) -> Iterator[Record]:
        if connections := [one for one in reader.connections if one.topic in topics or not topics]:
            for connection, time, data in reader.messages(connections):
                yield Record(connection.topic, type_name(connection.msgtype), time, data, self._ros1)


class Bag:
    def __init__(self, path: Path, parts: list[_Part]) -> None:
        self.path, self._parts = path, parts
        self.counts = sum((part.counts for part in parts), Counter())

    def topics(self, kinds: Collection[str]) -> dict[str, int]:
        """The number of messages on each topic of these types."""
        return {topic: count for (topic, kind), count in sorted(self.counts.items()) if kind in kinds}

    def choose(self, kinds: Collection[str], what: str, topic: str | None) -> str:
        topics = self.topics(kinds)
        if not topics:
            for _ in self.records(""):  # if the bag is broken, that is the true cause
                pass
            raise InputError(f"{self.path} has no {what} messages")
        chosen = [name for name in topics if topic is None or name.strip("/") == topic.strip("/")]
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
    if path.is_dir():
        return any(file.name.endswith(_SUFFIXES) and file.is_file() for file in path.iterdir())
    return path.name.endswith(_SUFFIXES) or path.name == "metadata.yaml"


def refuse_bag_options(path: Path, topic: str | None, names: Path | None) -> None:
    if topic or names:
        raise InputError(f"--topic and --names are for bags, and {path} is not one")


@contextmanager
def open_bag(path: Path) -> Iterator[Bag]:
    with ExitStack() as stack:
        yield Bag(path, [_Part(file, stack) for file in _files(path.parent if path.name == "metadata.yaml" else path)])


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    metadata = path / "metadata.yaml"
    if not metadata.exists():  # the recorder writes it last, so a crash leaves none
        files = sorted((file for file in path.iterdir() if file.name.endswith(_SUFFIXES)), key=natural_order)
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
