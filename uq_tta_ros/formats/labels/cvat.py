"""CVAT's own XML, for images or for video."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from uq_tta_ros.formats.labels.frame_labels import (
    FrameLabels,
    Place,
    Row,
    blaming,
    bounding_box,
    is_set,
    root_tag,
    size_of,
    turned,
)

SUFFIX, _LAYOUT = ".xml", "CVAT's"


def recognises(file: Path) -> bool:
    return root_tag(file, "a known XML") == "annotations"


def read(files: list[Path], place: Place) -> Iterator[FrameLabels]:
    for file in files:
        with blaming(file, _LAYOUT):
            root = ElementTree.parse(file).getroot()
            yield from _video(root) if root.find("track") is not None else map(_image, root.iterfind("image"))


def _image(image: ElementTree.Element) -> FrameLabels:
    rows = [(box, shape.attrib["label"], False) for shape in image if (box := _box(shape))]
    return FrameLabels.of(image.attrib["name"], rows, size=size_of(image.get("width"), image.get("height")))


def _video(root: ElementTree.Element) -> Iterator[FrameLabels]:
    """Tracks are written out for every frame, so a frame of the task that none visits is empty."""
    rows: dict[int, list[Row]] = defaultdict(list)
    identities: dict[int, list[int]] = defaultdict(list)
    for identity, track in enumerate(root.iterfind("track")):
        if track.get("task_id") != root.find("track").get("task_id"):  # type: ignore[union-attr]
            raise ValueError("it holds several videos; export one task at a time")
        for shape in track:
            if not is_set(shape.get("outside")) and (box := _box(shape)):
                rows[int(shape.attrib["frame"])].append((box, track.attrib["label"], False))
                identities[int(shape.attrib["frame"])].append(identity)
    first, last = (int(root.findtext(f"meta//{end}_frame") or 0) for end in ("start", "stop"))
    step = int((root.findtext("meta//frame_filter") or "").removeprefix("step=") or 1)
    size = size_of(root.findtext("meta//original_size/width"), root.findtext("meta//original_size/height"))
    if last - first > 10**7:
        raise ValueError(f"it claims {last - first:,} frames, and the limit is ten million")
    for index in sorted({*range(first, last + 1, step), *rows}):
        yield FrameLabels.of(
            f"frame_{index:06}", rows[index], size=size, number=index + 1, identities=identities[index]
        )


def _box(shape: ElementTree.Element) -> list[float] | None:
    if shape.tag == "box":
        return turned(
            [float(shape.attrib[key]) for key in ("xtl", "ytl", "xbr", "ybr")], float(shape.get("rotation", 0))
        )
    if shape.tag == "mask":
        left, top, width, height = (float(shape.attrib[key]) for key in ("left", "top", "width", "height"))
        return [left, top, left + width, top + height]
    return bounding_box(shape.attrib["points"].replace(";", ",").split(",")) if shape.tag == "polygon" else None
