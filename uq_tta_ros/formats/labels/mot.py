"""MOTChallenge's `gt.txt`: a line for each box, with frame, identity, left, top, width, height and more."""

import configparser
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from uq_tta_ros.checks import readable
from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.labels.frame_labels import FrameLabels, Place, Row, blaming, first_line, lines_of, size_of

SUFFIX, _LAYOUT = ".txt", "MOTChallenge's"
# From MOT16 on. Only pedestrians are labelled in full; riders, static people, reflections and the like are ignored.
_CLASSES = {1: "person"} | dict.fromkeys((2, 7, 8, 12, 13), "other person")
_MOST_FRAMES = 10**7


def recognises(file: Path) -> bool:
    numbers = r"\s*\d+(\.0*)?\s*(,\s*[-+.\de]+\s*){5,9}"
    detections = "det" in (file.stem, file.parent.name)
    return file.name == "gt.txt" or (not detections and bool(re.fullmatch(numbers, first_line(file))))


def read(files: list[Path], place: Place) -> Iterator[FrameLabels]:
    for file in [file for file in files if file.name == "gt.txt"] or files:
        sequence = file.resolve().parents[1] if file.resolve().parent.name == "gt" else file.resolve().with_suffix("")
        with blaming(file, _LAYOUT):
            (rows, identities), about = _rows(file), _about(sequence / "seqinfo.ini")
            size, count = (
                size_of(about.get("imwidth"), about.get("imheight")),
                max(int(about.get("seqlength", 0)), *rows, 0),
            )
            if count > _MOST_FRAMES or min(rows, default=1) < 1:
                raise ValueError(f"its frames must be numbered from 1, and up to {_MOST_FRAMES:,}")
            for number in range(1, count + 1):  # a frame with no line is empty
                name = f"{readable(sequence.name)}/{about.get('imdir', 'img1')}/{number:06}"
                yield FrameLabels.of(name, rows[number], size=size, number=number, identities=identities[number])


def _rows(file: Path) -> tuple[dict[int, list[Row]], dict[int, list[int | None]]]:
    """By frame: the boxes, and their identities."""
    own = file.with_name("labels.txt")  # CVAT's export numbers classes of its own
    classes = dict(enumerate(lines_of(own), 1)) if own.exists() else _CLASSES
    lines = (re.findall(r'[^\s,;"]+', line) for line in lines_of(file))
    table = [[float(cell) for cell in cells] for cells in lines if cells]
    rows: dict[int, list[Row]] = defaultdict(list)
    identities: dict[int, list[int | None]] = defaultdict(list)
    classed = all(len(cells) == 9 and cells[7].is_integer() for cells in table)  # else it is MOT15's place in the world
    for cells in table:
        if len(cells) != len(table[0]):
            raise ValueError(f"a line has {len(cells)} values, and the first has {len(table[0])}")
        number, identity, left, top, width, height, *more = cells
        if classed and more[1] > 0:
            kind = int(more[1])
        elif classes is _CLASSES or len(classes) <= 1:
            kind = 1
        else:
            raise ValueError(f"{own.name} names several classes, so each line needs one as the eighth of nine values")
        its_rows = rows[int(number)]
        if kind in classes:
            box = [left - 1, top - 1, left - 1 + width, top - 1 + height]  # it counts pixels from 1
            its_rows.append((box, classes[kind], more[:1] == [0]))
            identities[int(number)].append(int(identity) if identity >= 0 else None)
    return rows, identities


def _about(file: Path) -> dict[str, str]:
    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read(file, encoding="utf-8-sig")
    except configparser.Error as error:
        raise InputError(f"cannot read {file}: {' '.join(str(error).split())}") from None
    return dict(parser["Sequence"]) if "Sequence" in parser else {}
