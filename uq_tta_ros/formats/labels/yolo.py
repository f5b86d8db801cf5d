"""YOLO's text: a file for each image, with a class number and a relative box on each line."""

from pathlib import Path

import yaml

from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.labels.frame_labels import FrameLabels, Row

SUFFIX = ".txt"
_LISTS = ("classes.txt", "obj.names")


def recognises(file: Path) -> bool:
    return True  # an empty file is a frame too, so it comes last among the text formats


def read(files: list[Path], folder: Path, model_names: tuple[str, ...]) -> list[FrameLabels]:
    names = _class_names(folder.resolve()) or dict(enumerate(model_names))
    frames = []
    for file in files:
        if file.name.lower() not in _LISTS:
            rows = [_row(line, names, f"{file}, line {n}") for n, line in enumerate(_lines(file), 1) if line.strip()]
            frames.append(FrameLabels.of(file.relative_to(folder).as_posix()[:-4], rows, relative=True))
    return frames


def _row(line: str, names: dict[int, str], where: str) -> Row:
    try:
        number, x, y, width, height = map(float, line.split())
    except ValueError:
        raise InputError(f"{where}: expected five numbers with spaces between: class x y width height") from None
    if number not in names:
        raise InputError(f"{where}: class {number:g} has no name; list the names in classes.txt beside the labels")
    if not all(0 <= value <= 1.01 for value in (x, y, width, height)):
        raise InputError(f"{where}: the box must be in shares of the image's sides, from 0 to 1")
    return [x - width / 2, y - height / 2, x + width / 2, y + height / 2], names[int(number)], False


def _class_names(folder: Path) -> dict[int, str]:
    """From the nearest list of classes, or a data set's YAML file, in this folder or the two above it."""
    for place in (folder, *folder.parents[:2]):
        for file in sorted(place.iterdir(), key=lambda file: (file.suffix.lower() in (".yaml", ".yml"), file)):
            if file.name.lower() in _LISTS:
                return dict(enumerate(line for line in _lines(file) if line.strip()))
            if file.suffix.lower() in (".yaml", ".yml") and (names := _yaml_names(file)):
                return names
    return {}


def _yaml_names(file: Path) -> dict[int, str]:
    try:
        content = yaml.safe_load(file.read_bytes())
        names = content.get("names", ()) if isinstance(content, dict) else ()
        return {int(key): str(name) for key, name in (names.items() if isinstance(names, dict) else enumerate(names))}
    except (TypeError, ValueError, yaml.YAMLError) as error:
        raise InputError(f"cannot read class names from {file}: {' '.join(str(error).split())}") from None


def _lines(file: Path) -> list[str]:
    try:
        return file.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text; save it as UTF-8") from None
