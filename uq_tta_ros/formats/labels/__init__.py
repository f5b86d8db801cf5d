"""Label files. A new format is one file here that is a `Format`, and its name in `FORMATS`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from importlib import import_module
from itertools import groupby
from pathlib import Path
from typing import Protocol, cast

from uq_tta_ros.checks import suggest
from uq_tta_ros.classes import common_name
from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.labels.frame_labels import FrameLabels

FORMATS = ("coco", "bdd", "yolo")  # the first to recognise a file reads it
LabelMap = Mapping[str, str]


class Format(Protocol):
    SUFFIX: str

    def recognises(self, file: Path) -> bool:
        """Asked only about files with its suffix."""

    def read(self, files: list[Path], folder: Path, model_names: tuple[str, ...]) -> Iterable[FrameLabels]:
        """`folder` is the one that was given, or a single file's own."""


def read_labels(path: Path, model_names: tuple[str, ...] = (), mapping: LabelMap | None = None) -> list[FrameLabels]:
    """From a file, or from a folder of them. `model_names` names the classes of a format that only numbers them.

    `mapping` gives some of the labels' names the classes that they count as.
    """
    if not path.exists():
        raise InputError(f"the labels {path} do not exist")
    formats = [cast(Format, import_module(f"{__name__}.{name}")) for name in FORMATS]
    suffix, files = _files(path, [one.SUFFIX for one in formats])

    def format_of(file: Path) -> Format:
        for one in formats:
            if suffix == one.SUFFIX and one.recognises(file):
                return one
        raise InputError(f"{file} is not in a known format of labels")

    folder = path if path.is_dir() else path.parent
    frames = [frame for one, alike in groupby(files, format_of) for frame in one.read([*alike], folder, model_names)]
    if not frames:
        raise InputError(f"{path} has no labelled frames")
    return _renamed(frames, mapping, model_names) if mapping else frames


def _renamed(frames: list[FrameLabels], mapping: LabelMap, model_names: tuple[str, ...]) -> list[FrameLabels]:
    new = {name.strip().casefold(): target.strip().casefold() for name, target in mapping.items()}
    used = sorted({category for frame in frames for category in frame.categories})
    for name, target in new.items():
        if name not in used:
            raise InputError(f"--map: no label is named {name!r}; {suggest(name, used)}")
        if model_names and common_name(target) not in map(common_name, model_names):
            raise InputError(f"--map: the model has no class {target!r}; {suggest(target, model_names)}")
    return [replace(frame, categories=tuple(new.get(name, name) for name in frame.categories)) for frame in frames]


def _files(path: Path, suffixes: list[str]) -> tuple[str, list[Path]]:
    """Those of the first suffix that there is. A single file with another is taken to have the first."""
    files = sorted(path.rglob("[!.]*")) if path.is_dir() else [path]
    for suffix in suffixes:
        if chosen := [file for file in files if file.suffix.lower() == suffix]:
            return suffix, chosen
    return suffixes[0], [] if path.is_dir() else files
