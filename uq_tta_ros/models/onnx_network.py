"""A YOLO network that Ultralytics or YOLOv5 exported to ONNX. ONNX Runtime runs it, and PyTorch fuses its boxes."""

import ast
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torchvision.ops import box_convert

from uq_tta_ros.core.pipeline import Decoded, Decoding
from uq_tta_ros.core.pixels import Pixels
from uq_tta_ros.core.views import Canvas
from uq_tta_ros.errors import InputError
from uq_tta_ros.models.base import Model, all_boxes
from uq_tta_ros.onnx_sessions import describe_session, open_session
from uq_tta_ros.settings import Settings

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

_TYPES = {"tensor(float)": torch.float32, "tensor(float16)": torch.float16}
_TASKS = ("detect", "segment", "pose")  # the last two have more outputs after each box's own


class _Session(nn.Module):
    def __init__(self, session: "InferenceSession") -> None:
        super().__init__()
        self.session, self.input = session, session.get_inputs()[0]

    def forward(self, images: Tensor) -> list[Tensor]:
        batch, channels, _, _ = self.input.shape
        batch = batch if isinstance(batch, int) else len(images)
        if channels == 1:
            images = Pixels.grey(255 * images.permute(0, 2, 3, 1))[:, None] / 255
        outputs = []
        for part in images.to(_TYPES[self.input.type]).split(batch):
            whole = part[torch.arange(batch) % len(part)].contiguous()
            output = self.session.run([self.session.get_outputs()[0].name], {self.input.name: whole.numpy()})[0]
            outputs.append(torch.from_numpy(output)[: len(part)].float())
        return [torch.cat(outputs)]


class OnnxNetwork(Model):
    has_dropout = traceable = False

    def __init__(self, path: Path, digest: str, device: str) -> None:
        super().__init__()
        session = open_session(path, device)
        self.network, self.digest, self.runs_on = _Session(session), digest, describe_session(session)
        about, inputs = session.get_modelmeta().custom_metadata_map, session.get_inputs()
        try:
            names, self.stride = ast.literal_eval(about["names"]), int(about["stride"])
            self.names = tuple(str(names[index]) for index in range(len(names)))
            ((_, _, height, width),) = (one.shape for one in inputs if one.type in _TYPES)
            options = ast.literal_eval(about.get("args", "{}"))
            self.size = max(ast.literal_eval(about.get("imgsz", "[640]")))
        except (KeyError, SyntaxError, TypeError, ValueError):
            raise InputError(
                f"model: {path} is neither from 'uq-tta export' nor a YOLO network with its class names and stride"
            ) from None
        if about.get("task", "detect") not in _TASKS:
            raise InputError(f"model: {path} is for the task {about['task']}, which gives no upright boxes")
        if "RTDETR" in about.get("head", "") or "detr" in about.get("description", "").lower():
            raise InputError(f"model: {path} is an RT-DETR; give that model by its Hugging Face name")
        self.fixed = Canvas(width, height) if isinstance(width, int) and isinstance(height, int) else None
        self.size = max(self.fixed) if self.fixed else self.size
        self.classic = "task" not in about  # the YOLOv5 repository's exporter writes only names and stride
        self.redundant = not (about.get("end2end") == "True" or options.get("nms"))
        self._try(path, exact=about.get("task") == "detect")

    def fit(self, width: int, height: int, size: int) -> tuple[Canvas, float]:
        if not self.fixed:
            return super().fit(width, height, size)
        return self.fixed, min(self.fixed.width / width, self.fixed.height / height)

    def check_settings(self, settings: Settings) -> None:
        super().check_settings(settings)
        if self.fixed and settings.size not in (0, self.size):
            raise InputError(f"size: {settings.model} was exported for {self.fixed.width}×{self.fixed.height} alone")

    def decode(self, outputs: Sequence[Tensor], decoding: Decoding) -> Decoded:
        (rows,), classes = outputs, len(self.names)
        if not self.redundant:  # each row is corners, score and class
            corners, score, label, _ = rows.tensor_split([4, 5, 6], 3)
            return all_boxes(corners, score * (label == torch.arange(classes)))
        if self.classic:
            boxes, objectness, scores, _ = rows.tensor_split([4, 5, 5 + classes], 3)
            scores = scores * objectness
        else:
            boxes, scores, _ = rows.mT.tensor_split([4, 4 + classes], 3)
        return all_boxes(box_convert(boxes, "cxcywh", "xyxy"), scores)

    def _try(self, path: Path, exact: bool) -> None:
        """An output that is laid out otherwise than its metadata says must not be read as boxes."""
        (width, height), _ = self.fit(self.size, self.size, self.size)
        shape, classes = self.network(torch.full((1, 3, height, width), 0.5))[0].shape, len(self.names)
        axis, least = (2, 6) if not self.redundant else (2, 5 + classes) if self.classic else (1, 4 + classes)
        if len(shape) != 3 or shape[axis] < least or (exact and shape[axis] != least):
            raise InputError(f"model: {path} gives an output of shape {tuple(shape)}, which is not its boxes")
