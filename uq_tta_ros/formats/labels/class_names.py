"""The names behind YOLO's class numbers. They are never guessed, since a wrong one would be blamed on the detector."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import yaml

from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.labels.frame_labels import ClassNames, Place, lines_of

_YAML = (".yaml", ".yml")
_ADVICE = "give them with --class-names, as a file or in order with commas between"


class Classes(NamedTuple):
    names: dict[int, str]
    key_points: bool = False  # each line has them after its box


def find_classes(place: Place, folders: Iterable[Path]) -> Classes:
    """From the user, or from the lists in and above the labels' `folders`, up to two above the one that was given."""
    if place.class_names:
        return _given(place.class_names)
    top = place.folder.absolute()
    within = {
        above
        for folder in folders
        for above in (folder.absolute(), *folder.absolute().parents)
        if above.is_relative_to(top)
    }
    files = sorted(
        file for folder in {*within, *top.resolve().parents[:2]} for file in folder.glob("[!.]*") if _may_list(file)
    )
    lists = [(file, classes) for file in files if (classes := _read(file)).names]
    if not lists:
        raise InputError(f"{place.folder} has YOLO labels, but no class names for their numbers; {_ADVICE}")
    for file, classes in lists[1:]:
        if _plain(classes) != _plain(lists[0][1]):
            raise InputError(f"{lists[0][0]} and {file} disagree on the class names; {_ADVICE}")
    return Classes(lists[0][1].names, any(classes.key_points for _, classes in lists))


def _given(given: ClassNames) -> Classes:
    if not isinstance(given, str | Path):
        return Classes(dict(enumerate(given)))
    file = Path(given).expanduser()
    if isinstance(given, Path) or ("," not in given and (file.is_file() or _may_list(file) or file.suffix == ".txt")):
        if not (classes := _read(file)).names:
            raise InputError(f"--class-names: {file} lists none")
        return classes
    return Classes({number: name for number, name in enumerate(given.split(",")) if name.strip()})


def _may_list(file: Path) -> bool:
    return file.name.lower() == "classes.txt" or file.suffix.lower() in (".names", ".labels", *_YAML)


def _read(file: Path) -> Classes:
    if file.suffix.lower() not in _YAML:
        names = "\n".join(lines_of(file)).strip().splitlines()
        if not all(map(str.strip, names)):
            raise InputError(f"{file} has an empty line between class names, so their numbers are not certain")
        return Classes(dict(enumerate(names)))
    data = file.read_bytes()
    try:
        content = yaml.safe_load(data) if b"names" in data else None  # a robot has many other YAML files
        content = content if isinstance(content, dict) else {}
        listed = content.get("names") or ()
        if isinstance(listed, str):
            return Classes({})  # the name of a file, which is found on its own
        numbered = listed.items() if isinstance(listed, dict) else enumerate(listed)
        return Classes({int(key): str(name) for key, name in numbered if name is not None}, "kpt_shape" in content)
    except (TypeError, ValueError, yaml.YAMLError) as error:
        raise InputError(f"cannot read class names from {file}: {' '.join(str(error).split())}") from None


def _plain(classes: Classes) -> dict[int, str]:
    return {number: name.strip().casefold() for number, name in classes.names.items()}
