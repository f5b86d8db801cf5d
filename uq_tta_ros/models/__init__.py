"""Detectors behind one interface. A new family is one file with a `Model`, and one line in `load_model`."""

from uq_tta_ros.errors import InputError
from uq_tta_ros.models.base import Model
from uq_tta_ros.models.checkpoint import read_checkpoint
from uq_tta_ros.models.huggingface import HuggingFace, is_huggingface
from uq_tta_ros.models.onnx_network import OnnxNetwork
from uq_tta_ros.models.yolo import UltralyticsYolo
from uq_tta_ros.models.yolov5 import ClassicYolov5
from uq_tta_ros.weights import find_weights, sha256

__all__ = ["Model", "load_model"]

_FAMILIES = {head: family for family in (ClassicYolov5, UltralyticsYolo) for head in family.heads}


def load_model(name: str, device: str = "cpu") -> Model:
    """The model that the setting `model` names, on the CPU and at full precision. `device` is for ONNX Runtime."""
    if is_huggingface(name):
        return HuggingFace(name).eval().requires_grad_(False)
    path = find_weights(name)
    if path.suffix.lower() == ".onnx":
        return OnnxNetwork(path, sha256(path), device)
    checkpoint = read_checkpoint(path)
    if checkpoint.head_kind not in _FAMILIES:
        raise InputError(f"{path} is not a box detector that can be run here: its head is {checkpoint.head_kind}")
    return _FAMILIES[checkpoint.head_kind](checkpoint, sha256(path)).eval().requires_grad_(False)
