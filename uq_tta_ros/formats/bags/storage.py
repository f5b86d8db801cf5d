"""One file of a bag, read by its index. If that cannot be used, it is read from its start instead."""

import errno
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Protocol

import zstandard
from mcap.reader import SeekingReader
from rosbags import rosbag1

from uq_tta_ros.errors import PartialInputError
from uq_tta_ros.formats.bags.salvage import open_sqlite, scan
from uq_tta_ros.formats.messages.records import Record, type_name

Counts = Counter[tuple[str, str]]  # by topic and type


class _Index(Protocol):
    counts: Counts

    def records(self, topics: tuple[str, ...]) -> Iterator[Record]: ...


class _Mcap:
    """Through the format's own library, which checks the chunks' checksums."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self.reader = SeekingReader(stack.enter_context(path.open("rb")), validate_crcs=True)
        summary = self.reader.get_summary()
        if not (summary and summary.statistics and summary.chunk_indexes):
            raise ValueError("it has no index")
        self.counts: Counts = Counter()
        for key, count in summary.statistics.channel_message_counts.items():
            channel = summary.channels[key]
            schema = summary.schemas.get(channel.schema_id)
            self.counts[channel.topic, type_name(schema.name) if schema else ""] += count

    def records(self, topics: tuple[str, ...]) -> Iterator[Record]:
        for schema, channel, message in self.reader.iter_messages(topics):
            kind, ros1 = type_name(schema.name) if schema else "", channel.message_encoding == "ros1"
            yield Record(channel.topic, kind, message.log_time, message.data, ros1)


class _Sqlite:
    def __init__(self, path: Path, stack: ExitStack) -> None:
        self.database = stack.enter_context(closing(open_sqlite(path)))
        rows = self.database.execute("SELECT id, name, type FROM topics")
        self.topics = {key: (name, type_name(kind)) for key, name, kind in rows}
        self.counts: Counts = Counter()
        for key, count in self.database.execute("SELECT topic_id, count(*) FROM messages GROUP BY topic_id"):
            self.counts[self.topics[key]] += count

    def records(self, topics: tuple[str, ...]) -> Iterator[Record]:
        keys = ",".join(str(int(key)) for key, (name, _) in self.topics.items() if name in topics)
        # Without their data, since a bag that has no index on time would have all of it sorted.
        rows = self.database.execute(
            f"SELECT id, topic_id, timestamp FROM messages WHERE topic_id IN ({keys}) ORDER BY 3, 1"
        )
        for row, key, time in rows:
            (data,) = self.database.execute("SELECT data FROM messages WHERE id = ?", (row,)).fetchone()
            yield Record(*self.topics[key], time, data)


class _Ros1:
    def __init__(self, path: Path, stack: ExitStack) -> None:
        self.reader = stack.enter_context(rosbag1.Reader(path))
        self.counts: Counts = Counter()
        for connection in self.reader.connections:
            self.counts[connection.topic, type_name(connection.msgtype)] += connection.msgcount

    def records(self, topics: tuple[str, ...]) -> Iterator[Record]:
        if connections := [one for one in self.reader.connections if one.topic in topics]:
            for connection, time, data in self.reader.messages(connections):
                yield Record(connection.topic, type_name(connection.msgtype), time, data, ros1=True)


_INDEXES: dict[str, Callable[[Path, ExitStack], _Index]] = {".mcap": _Mcap, ".db3": _Sqlite}


class Part:
    def __init__(self, path: Path, stack: ExitStack) -> None:
        self.name, self.path = path, path
        self.index: _Index | None = None
        try:
            if path.suffix == ".zstd":
                self.path = Path(stack.enter_context(tempfile.TemporaryDirectory()), path.stem)
                with path.open("rb") as packed, self.path.open("wb") as unpacked:
                    zstandard.ZstdDecompressor().copy_stream(packed, unpacked)
            self.index = _INDEXES.get(self.path.suffix, _Ros1)(self.path, stack)
        except Exception as error:  # the libraries pass on whatever their parsers raise
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EACCES):
                raise
        self.counts: Counts = self.index.counts if self.index else Counter()
        with suppress(PartialInputError):
            self.counts.update((record.topic, record.kind) for record in (() if self.index else self.records()))

    def records(self, *topics: str) -> Iterator[Record]:
        """On these topics, or with no index on all. An error says how far the first of them got."""
        count, time = 0, 0
        try:
            for record in self.index.records(topics) if self.index else scan(self.path):
                if record.topic in topics[:1]:
                    count, time = count + 1, record.time_ns
                if record.topic in topics or not topics:
                    yield record
            if count < sum(number for (topic, _), number in self.counts.items() if topic in topics[:1]):
                raise ValueError("its index counts more")
        except Exception as error:
            where = (
                f"after {count} messages on {topics[0]}, at time {time / 1e9:.3f}" if count else "before any message"
            )
            cause = str(error) or "it ends early"
            raise PartialInputError(f"{self.name} is truncated or damaged {where}: {cause}") from None
