"""YOLO's text: a file for each image, with a class number and a relative box or polygon on each line."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.files import name_within
from uq_tta_ros.formats.images.folders import IMAGE_SUFFIXES
from uq_tta_ros.formats.labels.class_names import Classes, find_classes
from uq_tta_ros.formats.labels.frame_labels import FrameLabels, Place, Row, bounding_box, first_line, lines_of

SUFFIX = ".txt"
_SPLITS = ("train", "val", "valid", "validation", "test")  # a file of such a name lists images


def recognises(file: Path) -> bool:
    """An empty file is a frame too, so this comes last among the text formats."""
    return not _lists_images(file) and bool(re.match(r"\s*(\d+(\.0*)?\s|$)", first_line(file)))


def read(files: list[Path], place: Place) -> Iterator[FrameLabels]:
    classes, names = find_classes(place, {file.parent for file in files}), set()
    for file in (file for file in files if not _lists_images(file)):
        rows = [
            _row(line.split(), classes, f"{file}, line {n}") for n, line in enumerate(lines_of(file), 1) if line.strip()
        ]
        # Ultralytics keeps an image where its labels are, with "images" for the last "labels".
        name = re.sub(r"^(.*/)?labels/", r"\1images/", name_within(place.folder, file.with_suffix("")))
        names.add(name)
        yield FrameLabels.of(name, rows, relative=True)
    # CVAT writes no file for an image with no objects, but lists it.
    labelled_folders = {name.rpartition("/")[0] for name in names}
    listed = (
        line.strip() for split in _SPLITS for file in place.folder.glob(f"{split}.txt") for line in lines_of(file)
    )
    for name in (re.sub(r"^(\./|data/)|\.\w+$", "", line) for line in listed):
        if name not in names and name.startswith("images/") and name.rpartition("/")[0] in labelled_folders:
            yield FrameLabels.of(name, (), relative=True)


def _lists_images(file: Path) -> bool:
    line = first_line(file).strip()
    return PurePosixPath(line).suffix.lower() in IMAGE_SUFFIXES or (not line and file.stem.lower() in _SPLITS)


def _row(cells: list[str], classes: Classes, where: str) -> Row:
    tracked = len(cells) % 2 == 0 and len(cells) > 5 and cells[-1].isdecimal()  # CVAT adds a track's number
    cells = cells[:5] if classes.key_points else cells[:-1] if tracked else cells
    try:
        number, *values = map(float, cells)
    except ValueError:
        values = []
    if len(values) < 4 or len(values) % 2:
        raise InputError(f"{where}: expected five numbers with spaces between, class x y width height, or a polygon")
    if number not in classes.names:
        raise InputError(f"{where}: class {number:g} has no name among the {len(classes.names)} that are listed")
    points, sides = (values[:2], values[2:]) if len(values) == 4 else (values, [])
    if not (all(-0.05 <= value <= 1.05 for value in points) and all(abs(side) <= 1.1 for side in sides)):
        raise InputError(f"{where}: the box must be in shares of the image's sides, from 0 to 1")
    if not sides:
        return bounding_box(points), classes.names[int(number)], False
    x, y, width, height = values
    return [x - width / 2, y - height / 2, x + width / 2, y + height / 2], classes.names[int(number)], False
