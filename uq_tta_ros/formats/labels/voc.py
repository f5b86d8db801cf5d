"""Pascal VOC's XML: a file for each image, named as the image is."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from uq_tta_ros.formats.files import name_within
from uq_tta_ros.formats.labels.frame_labels import (
    FrameLabels,
    Place,
    Row,
    blaming,
    bounding_box,
    is_set,
    root_tag,
    size_of,
)

SUFFIX, _LAYOUT = ".xml", "Pascal VOC's"


def recognises(file: Path) -> bool:
    return root_tag(file, _LAYOUT) == "annotation"


def read(files: list[Path], place: Place) -> Iterator[FrameLabels]:
    for file in files:
        with blaming(file, _LAYOUT):
            root = ElementTree.parse(file).getroot()
            # Not its <filename>, which goes stale when files are renamed.
            name = re.sub(r"(?i)^(.*/)?annotations/", "", name_within(place.folder, file.with_suffix("")))
            size = size_of(root.findtext("size/width"), root.findtext("size/height"))
            yield FrameLabels.of(name, map(_row, root.iterfind("object")), size=size)


def _row(thing: ElementTree.Element) -> Row:
    """VOC's own scoring ignores an object that is marked as difficult."""
    name, polygon = thing.findtext("name"), thing.find("polygon")
    if not name:
        raise KeyError("name")
    if thing.find("bndbox") is None and polygon is not None:
        box = bounding_box(part.text for part in polygon.iter() if re.fullmatch(r"[xy]\d*", part.tag))
    else:
        sides = {part.tag: part.text or "" for part in thing.iterfind("bndbox/*")}
        box = [float(sides[key]) for key in ("xmin", "ymin", "xmax", "ymax")]
    return box, name, is_set((thing.findtext("difficult") or "").strip().replace("Unspecified", ""))
