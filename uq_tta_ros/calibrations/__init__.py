"""Calibration files: the shipped ones, their format, and which one applies."""

from pathlib import Path

from uq_tta_ros.calibrations.file import Binding, CalibrationFile, read_calibration
from uq_tta_ros.errors import InputError
from uq_tta_ros.settings import BDD100K, GENERAL, SHIPPED_METHODS

SHIPPED = Path(__file__).parent
NAMES = ("auto", "none", GENERAL, BDD100K)  # any other setting is a file


def choose_calibration(setting: str, method: str, binding: Binding, worth_borrowing: bool) -> CalibrationFile | None:
    """A file must fit. A shipped calibration is borrowed where it does not, but by `auto` only if that is worth it."""
    if setting == "none" or (setting == "auto" and method not in SHIPPED_METHODS):
        return None
    if setting in NAMES:
        file = shipped(GENERAL if setting == "auto" else setting, method, binding)
        return None if setting == "auto" and file.borrowed and not worth_borrowing else file
    file = users_file(setting)
    if differences := file.bound_to.differences(binding):
        raise InputError(
            f"calibration: {setting} does not fit these settings; it differs in {' and '.join(differences)}"
        )
    return file


def users_file(setting: str) -> CalibrationFile:
    path = Path(setting).expanduser()
    if not path.exists():
        raise InputError(f"calibration: there is no file {path}; give a file, or auto, {GENERAL}, {BDD100K} or none")
    return read_calibration(path)


def shipped(name: str, method: str, binding: Binding) -> CalibrationFile:
    if method not in SHIPPED_METHODS:
        raise InputError(f"calibration: {name} is for {', '.join(SHIPPED_METHODS)}, and the method is {method}")
    file = read_calibration(shipped_path(name, method))
    return file.lent_to(binding) if file.bound_to.differences(binding) else file


def shipped_path(name: str, method: str) -> Path:
    return SHIPPED / f"{name}-{method}.json"
