"""Reads a CSV that gives a name to each of a bag's stamps."""

import csv
import re
from decimal import Decimal
from pathlib import Path

from uq_tta_ros.errors import InputError

_NUMBER = re.compile(r"\d+([.,]\d*)?(e\+?\d\d?)?", re.IGNORECASE)
_MOST_SECONDS = 2**32  # no ROS stamp has more, so a larger number is in nanoseconds


def read_name_map(file: Path) -> dict[int, str]:
    """Two columns in either order, or more under a header. Stamps are nanoseconds, or seconds with a fraction."""
    rows = _rows(file)
    header = [] if not rows or any(map(_NUMBER.fullmatch, rows[0][1])) else [cell.lower() for cell in rows.pop(0)[1]]
    if not rows:
        raise InputError(f"{file} has no rows of stamp and name")
    stamp_at, name_at = _columns(file, header, rows[0][1])
    numbers = []
    for line, cells in rows:
        if len(cells) != max(len(header), 2) or not cells[name_at]:
            raise InputError(f"{file}, line {line}: expected {max(len(header), 2)} columns, with a stamp and a name")
        if not _NUMBER.fullmatch(cells[stamp_at]):
            raise InputError(f"{file}, line {line}: {cells[stamp_at]!r} is not a stamp")
        numbers.append(Decimal(cells[stamp_at].replace(",", ".")))
        if int(numbers[-1].as_tuple().exponent) > 3:
            raise InputError(f"{file}, line {line}: a spreadsheet has rounded {cells[stamp_at]}; keep stamps as text")

    titled = header and re.search(r"(?<![a-z])(s|secs?|seconds)\b", header[stamp_at])
    seconds = max(numbers) < _MOST_SECONDS and (titled or any(not cells[stamp_at].isdigit() for _, cells in rows))
    names: dict[int, str] = {}
    for number, (line, cells) in zip(numbers, rows):
        stamp = int(number * (10**9 if seconds else 1))
        if names.setdefault(stamp, cells[name_at]) != cells[name_at]:
            raise InputError(f"{file}, line {line}: the stamp {cells[stamp_at]} already has the name {names[stamp]}")
    return names


def _rows(file: Path) -> list[tuple[int, list[str]]]:
    """With their line numbers, and without blank rows or columns."""
    try:
        lines = file.read_text(encoding="utf-8-sig").splitlines()
        if not any(map(str.strip, lines)):
            return []
        sniffer = csv.Sniffer()
        sniffer.preferred = list("\t;,")  # where both fit, the comma is a decimal one
        separator = sniffer.sniff(next(filter(str.strip, lines)), "\t;,").delimiter
        read = enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True), 1)
        rows = [(line, [*map(str.strip, row)]) for line, row in read if "".join(row).strip() not in ("", "sep=")]
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text; save it as CSV UTF-8") from None
    except csv.Error as error:
        raise InputError(f"{file} is not a CSV file: {error}") from None
    used = {index for _, cells in rows for index, cell in enumerate(cells) if cell}
    return [(line, [cell for index, cell in enumerate(cells) if index in used]) for line, cells in rows]


def _columns(file: Path, header: list[str], first: list[str]) -> tuple[int, int]:
    stamps = [index for index, title in enumerate(header) if re.search("stamp|time|sec", title)]
    names = [index for index, title in enumerate(header) if re.search("name|file|image", title) and index not in stamps]
    if len(header) <= 2:
        stamp_at = stamps[0] if stamps else int(not _NUMBER.fullmatch(first[0]))
        return stamp_at, 1 - stamp_at
    if len(stamps) != 1 or len(names) != 1:
        raise InputError(f"{file}: of the columns {', '.join(header)}, title one 'stamp' and one 'name'")
    return stamps[0], names[0]
