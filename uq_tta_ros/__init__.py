"""Object detection with calibrated probabilities and box covariances."""

from pkgutil import extend_path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from uq_tta_ros.detections import Detections
    from uq_tta_ros.detector import Detector
    from uq_tta_ros.errors import BlindWarning, InputError

# A checkout or a pip install must not hide the generated messages, which colcon puts elsewhere.
__path__ = extend_path(__path__, __name__)
__all__ = ["BlindWarning", "Detections", "Detector", "InputError"]


def __getattr__(name: str) -> object:
    # Every subscriber imports uq_tta_ros.msg, and should not have to load torch for it.
    from importlib import import_module

    modules = {"BlindWarning": "errors", "Detections": "detections", "Detector": "detector", "InputError": "errors"}
    if name not in modules:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{modules[name]}"), name)
