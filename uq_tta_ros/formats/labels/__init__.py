"""Label files. A new format is one file here that is a `Format`, and its name in `FORMATS`."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from itertools import groupby
from pathlib import Path
from typing import NoReturn, Protocol, cast

from uq_tta_ros.checks import suggest
from uq_tta_ros.classes import common_name
from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.files import files_under, name_within, some_of
from uq_tta_ros.formats.labels.frame_labels import ClassNames, FrameLabels, Place

log = logging.getLogger(__name__)
FORMATS = ("coco", "label_studio", "bdd", "cvat", "voc", "mot", "kitti", "yolo")  # the first that is found is read
LabelMap = Mapping[str, str]
# What exports keep beside their labels.
_NOT_LABELS = re.compile(r"(classes|labelmap|labels|readme.*|licen[cs]e.*)\.txt|(notes|metrics)\.json", re.IGNORECASE)


class Format(Protocol):
    SUFFIX: str

    def recognises(self, file: Path) -> bool:
        """Asked only about files with its suffix."""

    def read(self, files: list[Path], place: Place) -> Iterable[FrameLabels]: ...


def read_labels(path: Path, mapping: LabelMap | None = None, class_names: ClassNames = ()) -> list[FrameLabels]:
    """From a file, or from a folder such as the root of an export.

    `mapping` gives some of the labels' names the classes that they count as. `class_names`, a list or a file, names the
    classes of a format that only numbers them.
    """
    if not path.exists():
        raise InputError(f"the labels {path} do not exist")
    place = Place(path if path.is_dir() else path.parent, class_names)
    one, files = _find(path, place.folder)
    frames = _numbered(list(one.read(files, place)))
    if not frames:
        raise InputError(f"{path} has no labelled frames")
    drawn = [frame.boxes for frame in frames if len(frame.boxes) and not frame.relative]
    if drawn and all(boxes.max() < 1.5 for boxes in drawn):
        raise InputError(f"{path}: every box lies between 0 and 1, as if normalised, but this format is in pixels")
    return _renamed(frames, mapping) if mapping else frames


def check_mapping(mapping: LabelMap | None, model_names: Sequence[str]) -> None:
    for target in (mapping or {}).values():
        if model_names and common_name(target.strip()) not in map(common_name, model_names):
            raise InputError(f"--map: the model has no class {target!r}; {suggest(target, model_names)}")


def _find(path: Path, folder: Path) -> tuple[Format, list[Path]]:
    formats = [cast(Format, import_module(f"{__name__}.{name}")) for name in FORMATS]
    files = [path]
    if path.is_dir():
        files = [file for file in files_under(path, _fail) if not _NOT_LABELS.fullmatch(file.name)]
    suffixes = {one.SUFFIX for one in formats}
    for one in formats:
        alike = [file for file in files if file.suffix.lower() == one.SUFFIX]
        if path.is_file() and path.suffix.lower() not in suffixes and one.SUFFIX == ".json":
            alike = files
        if chosen := _recognised(one, alike):
            others = {file for file in alike if one.SUFFIX != ".txt"}.difference(chosen)
            if others:
                log.warning(
                    "Left out, as not in the same format: %s", some_of(sorted(name_within(folder, f) for f in others))
                )
            return one, chosen
    if path.is_dir() and not any(file.suffix.lower() in suffixes for file in files):
        raise InputError(f"{path} has no labelled frames: it holds no JSON, XML or text files")
    raise InputError(f"{path} is not in a known format of labels; those are {', '.join(FORMATS)}")


def _recognised(one: Format, files: list[Path]) -> list[Path]:
    """Text has no mark, so one file speaks for its folder, where an empty or damaged one must not be passed over."""
    if one.SUFFIX != ".txt":
        return list(filter(one.recognises, files))
    folders = (
        list(group) for _, group in groupby(sorted(files, key=lambda file: file.parent), lambda file: file.parent)
    )
    return [file for group in folders if any(map(one.recognises, group)) for file in group]


def _numbered(frames: list[FrameLabels]) -> list[FrameLabels]:
    """CVAT names a video's frames from frame_000000 on. Other tools count from 1, so that first name must be there."""
    found = [re.search(r"(?:^|/)frame_(\d{6})(?:\.\w+)?$", frame.name) for frame in frames]
    if not any(match and (int(match[1]) == 0 or "obj_train_data" in match.string) for match in found):
        return frames
    return [replace(frame, number=int(match[1]) + 1) if match else frame for frame, match in zip(frames, found)]


def _renamed(frames: list[FrameLabels], mapping: LabelMap) -> list[FrameLabels]:
    new = {name.strip().casefold(): target.strip().casefold() for name, target in mapping.items()}
    used = sorted({category for frame in frames for category in frame.categories})
    for name in new:
        if name not in used:
            raise InputError(f"--map: no label is named {name!r}; {suggest(name, used)}")
    return [replace(frame, categories=tuple(new.get(name, name) for name in frame.categories)) for frame in frames]


def _fail(error: OSError) -> NoReturn:
    raise error
