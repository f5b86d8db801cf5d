"""The names of a bag's frames, from its side topic or from a CSV of stamps and names."""

import csv
import re
from bisect import bisect_left
from collections import Counter
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from uq_tta_ros.errors import InputError, PartialInputError
from uq_tta_ros.outputs.message_types import FRAME_NAME, NAME_TOPIC
from uq_tta_ros.outputs.messages import stamp_of
from uq_tta_ros.sources.bag import Bag

_STAMP = re.compile(r"\d+([.,]\d*)?")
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
        return _read_csv(file)
    entries = []
    if (NAME_TOPIC, FRAME_NAME) in bag.counts:
        with suppress(PartialInputError):  # reading the frames reports it
            for message in (record.message() for record in bag.records(NAME_TOPIC)):
                entries.append(Entry(stamp_of(message), message.source))
    return entries


def _read_csv(file: Path) -> list[Entry]:
    """Two columns in either order, with or without a header. Stamps are nanoseconds, or seconds with a fraction."""
    try:
        lines = file.read_text(encoding="utf-8-sig").splitlines()
        first = next((line for line in lines if line.strip()), "")
        separator = next((mark for mark in "\t;" if mark in first), ",")
        numbered = enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True), 1)
        rows = [(number, cells) for number, row in numbered if (cells := [c.strip() for c in row if c.strip()])]
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text; save it as CSV UTF-8") from None
    except csv.Error as error:
        raise InputError(f"{file} is not a CSV file: {error}") from None
    header = [cell.lower() for cell in rows.pop(0)[1]] if rows and not re.search(r"\d", "".join(rows[0][1])) else []
    if not rows:
        raise InputError(f"{file} has no rows of stamp and name")
    if bad := next((number for number, cells in rows if len(cells) != 2), None):
        raise InputError(f"{file}, line {bad}: expected two columns, a stamp and a name")

    named = [index for index, cell in enumerate(header[:2]) if re.search("stamp|time|sec", cell)]
    column = named[0] if named else int(not _is_number(rows[0][1][0]))
    for number, cells in rows:
        if not _STAMP.fullmatch(cells[column]):
            hint = "; a spreadsheet has rounded it, so keep that column as text" if _is_number(cells[column]) else ""
            raise InputError(f"{file}, line {number}: {cells[column]!r} is not a stamp{hint}")
    seconds = any(not cells[column].isdigit() for _, cells in rows)
    seconds |= bool(named and re.search(r"(?<![a-z])(s|secs?|seconds)\b", header[column]))
    names: dict[int, str] = {}
    for number, cells in rows:
        stamp = int(Decimal(cells[column].replace(",", ".")) * (10**9 if seconds else 1))
        if names.setdefault(stamp, cells[1 - column]) != cells[1 - column]:
            raise InputError(f"{file}, line {number}: the stamp {cells[column]} already has the name {names[stamp]}")
    return [Entry(*item) for item in names.items()]


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[\d.,]+(e\+?\d+)?", text, re.IGNORECASE))
