"""Reads a bag file from its start, without its index. The libraries cannot open a file whose end is missing."""

import bz2
import io
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

import lz4.frame
from mcap import records as mcap
from mcap.exceptions import EndOfFile, InvalidMagic
from mcap.stream_reader import StreamReader

from uq_tta_ros.formats.messages.records import Record, type_name

# Record types of the ROS 1 bag format 2.0.
_MESSAGE, _CHUNK, _CONNECTION = b"\x02", b"\x05", b"\x07"
_DECOMPRESSORS = {b"bz2": bz2.BZ2Decompressor, b"lz4": lz4.frame.LZ4FrameDecompressor}


def scan(path: Path) -> Iterator[Record]:
    """Yields what is there, and then raises if the file is not whole."""
    return {".mcap": _mcap, ".db3": _sqlite}.get(path.suffix, _ros1)(path)


def _mcap(path: Path) -> Iterator[Record]:
    kinds, channels = {}, {}
    with path.open("rb") as file:
        try:
            for record in StreamReader(_Exact(file), validate_crcs=True).records:  # type: ignore[arg-type]
                if isinstance(record, mcap.Schema):
                    kinds[record.id] = type_name(record.name)
                elif isinstance(record, mcap.Channel):
                    channels[record.id] = record
                elif isinstance(record, mcap.Message):
                    channel = channels[record.channel_id]
                    kind, ros1 = kinds.get(channel.schema_id, ""), channel.message_encoding == "ros1"
                    yield Record(channel.topic, kind, record.log_time, record.data, ros1)
        except InvalidMagic:
            raise ValueError("it is not an MCAP file") from None
        except EndOfFile:
            raise EOFError(f"it ends early, at byte {path.stat().st_size}") from None


class _Exact:
    """A file whose short read is its end, so that half a message is never taken for a whole one."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file

    def read(self, count: int) -> bytes:
        data = self.file.read(count)
        if len(data) < count:
            raise EndOfFile
        return data


def open_sqlite(path: Path) -> sqlite3.Connection:
    """With the messages that a crash left in its write-ahead log, and without touching or adding any file."""
    path = path.resolve()
    logged = path.with_name(f"{path.name}-wal").exists()
    database = sqlite3.connect(f"{path.as_uri()}?mode=ro&{'vfs=unix-none' if logged else 'immutable=1'}", uri=True)
    database.execute("PRAGMA locking_mode = EXCLUSIVE")  # the log's index then lives in memory, and not in a -shm file
    return database


def _sqlite(path: Path) -> Iterator[Record]:
    with closing(open_sqlite(path)) as database:
        database.execute("PRAGMA writable_schema = ON")  # SQLite then accepts a file shorter than its header says
        topics = {
            key: (name, type_name(kind)) for key, name, kind in database.execute("SELECT id, name, type FROM topics")
        }
        # One row for each query: a cursor reads ahead, and would lose the last good row.
        query, last = "SELECT id, topic_id, timestamp, data FROM messages WHERE id > ? ORDER BY id LIMIT 1", -1
        while row := database.execute(query, (last,)).fetchone():
            last, topic, time, data = row
            yield Record(*topics[topic], time, data)
    raise ValueError("its tables are not whole")


def _ros1(path: Path) -> Iterator[Record]:
    with path.open("rb") as file:
        if file.readline(32) != b"#ROSBAG V2.0\n":
            raise ValueError("it is not a ROS 1 bag of format 2.0")
        yield from _ros1_records(file, {})
    raise EOFError("its index is missing")


def _ros1_records(stream: BinaryIO, topics: dict[bytes, tuple[str, str]]) -> Iterator[Record]:
    while header := _fields(_block(stream)):
        if header[b"op"] == _CHUNK:
            # A chunk that was still open has length 0, and its records follow it directly.
            data = stream.read(int.from_bytes(stream.read(4), "little"))
            if header[b"compression"] in _DECOMPRESSORS:
                data = _DECOMPRESSORS[header[b"compression"]]().decompress(data)
            yield from _ros1_records(io.BytesIO(data), topics)
            continue
        data = _block(stream)
        if header[b"op"] == _CONNECTION:
            topics[header[b"conn"]] = header[b"topic"].decode(), type_name(_fields(data)[b"type"].decode())
        elif header[b"op"] == _MESSAGE and data:
            seconds, nanoseconds = (int.from_bytes(header[b"time"][at : at + 4], "little") for at in (0, 4))
            yield Record(*topics[header[b"conn"]], seconds * 10**9 + nanoseconds, data, ros1=True)


def _block(stream: BinaryIO) -> bytes:
    length = int.from_bytes(stream.read(4), "little")
    data = stream.read(length)
    if len(data) < length:
        raise EOFError("it ends inside a record")
    return data


def _fields(block: bytes) -> dict[bytes, bytes]:
    stream = io.BytesIO(block)
    return {name: value for name, _, value in (field.partition(b"=") for field in iter(lambda: _block(stream), b""))}
