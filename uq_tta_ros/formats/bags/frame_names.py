"""Names a bag's messages, from its side topic or from a CSV of stamps and names, in the one pass that reads them."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from uq_tta_ros.errors import InputError, PartialInputError
from uq_tta_ros.formats.bags.name_map import read_name_map
from uq_tta_ros.formats.bags.reader import Bag
from uq_tta_ros.formats.messages.records import Record
from uq_tta_ros.formats.messages.topics import FRAME_NAME_TOPIC
from uq_tta_ros.formats.messages.types import CAMERA_INFO, FRAME_NAME, Header, TimeReference, ros_time, stamp_of

_MICROSECOND = 1000  # seconds that went through a double are this exact
_MOST_REMEMBERED = 50_000  # stamps, among which a repeated one gets a name of its own
_MOST_HELD = 2**27  # bytes of messages that may wait for what was recorded after them


class Entry(NamedTuple):
    stamp_ns: int
    name: str
    made_up: bool = False  # the frame had no stamp, and got this one for the bag


class FrameNames:
    """Hands each name out once. A frame without one is named by its stamp."""

    def __init__(self, file: Path | None = None) -> None:
        self.file = file
        self._entries: dict[int, deque[Entry]] = {}
        self._near: dict[int, set[int]] = defaultdict(set)  # the stamps in each microsecond
        self._repeats: Counter[int] = Counter()
        for item in read_name_map(file).items() if file else ():
            self.add(Entry(*item))

    def add(self, entry: Entry) -> None:
        self._entries.setdefault(entry.stamp_ns, deque()).append(entry)
        self._near[entry.stamp_ns // _MICROSECOND].add(entry.stamp_ns)

    def find(self, record: Record) -> int | None:
        """The stamp of its name: that of its header, or else the time of recording."""
        if (stamp := record.stamp()) in self._entries:
            return stamp
        for wanted in (stamp, record.time_ns):
            around = (one for step in (-1, 0, 1) for one in self._near.get(wanted // _MICROSECOND + step, ()))
            if close := [one for one in around if abs(one - wanted) <= _MICROSECOND]:
                return min(close)
        return None

    def take(self, record: Record) -> Entry:
        if (key := self.find(record)) is None:
            stamp = record.stamp()
            self._repeats[stamp] += 1
            if len(self._repeats) > _MOST_REMEMBERED:
                self._repeats = Counter(dict([*self._repeats.items()][_MOST_REMEMBERED // 2 :]))
            return Entry(stamp, str(stamp) if self._repeats[stamp] == 1 else f"{stamp}-{self._repeats[stamp]}")
        entry = self._entries[key].popleft()
        if not self._entries[key]:
            del self._entries[key]
            self._near[key // _MICROSECOND].remove(key)
        return entry

    def untaken(self) -> list[Entry]:
        return [entry for stamp in sorted(self._entries) for entry in self._entries[stamp]]


def name_message(head: Header, name: str, own_stamp_ns: int) -> TimeReference:
    """`head` is the header of the frame's message, and `own_stamp_ns` the stamp that the frame came with."""
    return TimeReference(head, ros_time(own_stamp_ns), name)


def check_name_map(bag: Bag, topic: str, file: Path | None) -> None:
    """It reads only as far as the first frame that the file names."""
    if not file:
        return
    names, first = FrameNames(file), None
    for record in bag.records(topic):
        if names.find(record) is not None:
            return
        first = first or record
    theirs, ours = names.untaken()[0].stamp_ns, first.stamp() if first else "none"
    raise InputError(f"--names {file} names no frame: its first stamp is {theirs}, and the bag's is {ours}")


def named_records(
    bag: Bag, topics: tuple[str, ...], names: FrameNames, hold: Callable[[Record], bool] = lambda record: False
) -> Iterator[Record]:
    """Those of `topics`, each once `names` has its name, which may have been recorded a little after it.

    `hold` sees each as it is read, and says whether all should wait for a later one.
    """
    side = [FRAME_NAME_TOPIC] if (FRAME_NAME_TOPIC, FRAME_NAME) in bag.counts and not names.file else []
    waiting, size, holding = deque[Record](), 0, False

    def ready(record: Record) -> bool:
        return not holding and (not side or record.kind == CAMERA_INFO or names.find(record) is not None)

    try:
        for record in bag.records(*topics, *side):
            if record.topic in side:
                _add_name(names, record)
            else:
                waiting.append(record)
                size, holding = size + len(record.data), hold(record)
            while waiting and (size > _MOST_HELD or ready(waiting[0])):
                size -= len(waiting[0].data)
                yield waiting.popleft()
    except PartialInputError:
        yield from waiting
        raise
    yield from waiting


def _add_name(names: FrameNames, record: Record) -> None:
    with suppress(InputError):  # its frame is then named by its stamp
        message = record.message()
        names.add(Entry(stamp_of(message), message.source, message.time_ref == ros_time(0)))
