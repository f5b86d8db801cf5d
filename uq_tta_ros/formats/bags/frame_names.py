"""The names of a bag's frames, from its side topic or from a CSV of stamps and names."""

from bisect import bisect_left
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from uq_tta_ros.errors import PartialInputError
from uq_tta_ros.formats.bags.name_map import read_name_map
from uq_tta_ros.formats.bags.reader import Bag
from uq_tta_ros.formats.messages.topics import FRAME_NAME_TOPIC
from uq_tta_ros.formats.messages.types import FRAME_NAME, Header, TimeReference, ros_time, stamp_of

_MICROSECOND = 1000  # seconds that went through a double are this exact


class Entry(NamedTuple):
    stamp_ns: int
    name: str
    made_up: bool = False  # the frame had no stamp, and got this one for the bag


class FrameNames:
    """Hands each name out once. A frame without one is named by its stamp."""

    def __init__(self, entries: list[Entry]) -> None:
        self._entries = sorted(entries, key=lambda entry: entry.stamp_ns)
        self._next: dict[int, int] = {}  # for each stamp, its first entry that is not taken
        self._taken: set[int] = set()
        self._repeats: Counter[int] = Counter()

    def take(self, stamp_ns: int, time_ns: int) -> Entry:
        """By the header's stamp, or else by the time of recording."""
        for wanted, slack in ((stamp_ns, 0), (stamp_ns, _MICROSECOND), (time_ns, _MICROSECOND)):
            index = self._next.get(wanted - slack, bisect_left(self._entries, wanted - slack, key=lambda e: e.stamp_ns))
            if (
                index < len(self._entries)
                and self._entries[index].stamp_ns <= wanted + slack
                and index not in self._taken
            ):
                self._next[wanted - slack] = index + 1
                self._taken.add(index)
                return self._entries[index]
        self._repeats[stamp_ns] += 1
        repeats = self._repeats[stamp_ns]
        return Entry(stamp_ns, str(stamp_ns) if repeats == 1 else f"{stamp_ns}-{repeats}")

    def untaken(self) -> list[Entry]:
        return [entry for index, entry in enumerate(self._entries) if index not in self._taken]


def name_message(head: Header, name: str, own_stamp_ns: int) -> TimeReference:
    """`head` is the header of the frame's message, and `own_stamp_ns` the stamp that the frame came with."""
    return TimeReference(head, ros_time(own_stamp_ns), name)


def read_names(bag: Bag, file: Path | None) -> list[Entry]:
    if file:
        return [Entry(*item) for item in read_name_map(file).items()]
    entries = []
    if (FRAME_NAME_TOPIC, FRAME_NAME) in bag.counts:
        with suppress(PartialInputError):  # reading the frames reports it
            for message in (record.message() for record in bag.records(FRAME_NAME_TOPIC)):
                entries.append(Entry(stamp_of(message), message.source, message.time_ref == ros_time(0)))
    return entries
