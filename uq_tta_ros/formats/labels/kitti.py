"""KITTI's object labels, `label_2`: a file for each image, with a type and 14 numbers on each line."""

import re
from collections.abc import Iterator
from pathlib import Path

from uq_tta_ros.formats.files import name_within
from uq_tta_ros.formats.labels.frame_labels import FrameLabels, Place, Row, blaming, first_line, lines_of

SUFFIX, _LAYOUT = ".txt", "KITTI's"
# A cyclist's box holds both rider and bicycle, so neither can be scored there.
_REGIONS = ("dontcare", "misc", "cyclist", "tram")


def recognises(file: Path) -> bool:
    return bool(re.fullmatch(r"\s*[A-Za-z][\w-]*(\s+-?[\d.]+){14,15}\s*", first_line(file)))


def read(files: list[Path], place: Place) -> Iterator[FrameLabels]:
    alone = len({file.parent for file in files}) == 1  # the images' folder may then have any name
    for file in files:
        with blaming(file, _LAYOUT):
            name = re.sub(r"(^|/)label_2/", r"\1image_2/", name_within(place.folder, file.with_suffix("")))
            rows = [row for line in lines_of(file) if line.strip() for row in _rows(line.split())]
            yield FrameLabels.of(name.rpartition("/")[2] if alone else name, rows)


def _rows(cells: list[str]) -> list[Row]:
    if len(cells) not in (15, 16):
        raise ValueError(f"a line has {len(cells)} values, and not 15")
    kind, box = cells[0].casefold(), [float(cell) for cell in cells[4:8]]
    names = ("other person", "other vehicle") if kind in _REGIONS else (kind.replace("person_sitting", "person"),)
    return [(box, name, False) for name in names]
