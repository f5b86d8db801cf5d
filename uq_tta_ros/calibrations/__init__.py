"""Calibration files: the shipped ones, their format, and which one applies."""

from pathlib import Path

from uq_tta_ros.calibrations.file import Binding, CalibrationFile, read_calibration
from uq_tta_ros.errors import InputError

SHIPPED = Path(__file__).parent


def choose_calibration(setting: str, method: str, binding: Binding) -> CalibrationFile | None:
    """A named file must fit. The method's shipped one is used if it fits."""
    path = SHIPPED / f"{method}.json" if setting == "auto" else Path(setting).expanduser()
    if setting == "none" or (setting == "auto" and not path.exists()):
        return None
    file = read_calibration(path)
    differences = file.bound_to.differences(binding)
    if differences and setting != "auto":
        raise InputError(f"calibration: {path} does not fit these settings; it differs in {' and '.join(differences)}")
    return None if differences else file
