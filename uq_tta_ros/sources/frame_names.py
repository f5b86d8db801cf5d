"""The names of a bag's frames, from its side topic or from a CSV of stamps and names."""

from bisect import bisect_left
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from uq_tta_ros.errors import PartialInputError
from uq_tta_ros.outputs.message_types import FRAME_NAME, NAME_TOPIC
from uq_tta_ros.outputs.messages import stamp_of
from uq_tta_ros.sources.bag import Bag
from uq_tta_ros.sources.name_map import read_name_map

_MICROSECOND = 1000  # seconds that went through a double are this exact


class Entry(NamedTuple):
    stamp_ns: int
    name: str


class FrameNames:
    """Hands each name out once. A frame without one is named by its stamp."""

    def __init__(self, entries: list[Entry]) -> None:
        self._entries = sorted(entries, key=lambda entry: entry.stamp_ns)
        self._next: dict[int, int] = {}  # for each stamp, its first entry that is not taken
        self._taken: set[int] = set()
        self._repeats: Counter[int] = Counter()

    def take(self, stamp_ns: int, time_ns: int) -> str:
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
                return self._entries[index].name
        self._repeats[stamp_ns] += 1
        return str(stamp_ns) if self._repeats[stamp_ns] == 1 else f"{stamp_ns}-{self._repeats[stamp_ns]}"

    def untaken(self) -> list[Entry]:
        return [entry for index, entry in enumerate(self._entries) if index not in self._taken]


def read_names(bag: Bag, file: Path | None) -> list[Entry]:
    if file:
        return [Entry(*item) for item in read_name_map(file).items()]
    entries = []
    if (NAME_TOPIC, FRAME_NAME) in bag.counts:
        with suppress(PartialInputError):  # reading the frames reports it
            for message in (record.message() for record in bag.records(NAME_TOPIC)):
                entries.append(Entry(stamp_of(message), message.source))
    return entries
