"""Object detectors from Hugging Face that predict one box for each query, such as DETR."""

import hashlib
import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torchvision.ops import box_convert

from uq_tta_ros.core.pipeline import Decoded, Decoding
from uq_tta_ros.errors import InputError
from uq_tta_ros.models.base import Model, all_boxes

if TYPE_CHECKING:
    from transformers import BaseImageProcessor, PretrainedConfig, PreTrainedModel


def is_huggingface(name: str) -> bool:
    """A saved model's folder, or `owner/name`."""
    path = Path(name).expanduser()
    if path.exists():
        return path.is_dir()
    return bool(re.fullmatch(r"\w[\w.-]*/[\w.-]+", name)) and path.suffix not in (".pt", ".pth", ".onnx")


class _Network(nn.Module):
    def __init__(self, detector: nn.Module, processor: "BaseImageProcessor") -> None:
        super().__init__()
        self.detector = detector
        mean, std = (processor.image_mean, processor.image_std) if processor.do_normalize else ([0.0], [1.0])
        self.mean, self.std = (nn.Parameter(torch.tensor(value).view(-1, 1, 1)) for value in (mean, std))

    def forward(self, images: Tensor) -> list[Tensor]:
        result = self.detector(pixel_values=(images - self.mean) / self.std)
        return [result.logits, result.pred_boxes]


class HuggingFace(Model):
    redundant = has_dropout = traceable = False

    def __init__(self, name: str) -> None:
        super().__init__()
        detector, processor = _fetch(name)
        self.network = _Network(detector, processor)
        labels = detector.config.id2label
        # COCO's numbering has gaps, which these models fill with "N/A".
        self.classes = [index for index in sorted(labels) if labels[index] != "N/A"]
        self.names = tuple(labels[index] for index in self.classes)
        self.stride = _stride(detector.config)
        self.outputs = detector.config.num_labels
        self.size = max(side for side in dict(processor.size).values() if side)
        digest = hashlib.sha256()
        for weight in sorted(hashlib.sha256(p.detach().numpy().tobytes()).digest() for p in detector.parameters()):
            digest.update(weight)  # sorted by content, since releases of transformers rename the parameters
        self.digest = digest.hexdigest()

    def decode(self, outputs: Sequence[Tensor], decoding: Decoding) -> Decoded:
        logits, boxes = outputs
        # One more output than classes is DETR's "no object"; models without it score each class on its own.
        scores = logits.softmax(3) if logits.shape[3] > self.outputs else logits.sigmoid()
        corners = box_convert(boxes, "cxcywh", "xyxy") * boxes.new_tensor(decoding.canvas * 2)
        return all_boxes(corners, scores[..., self.classes])


def _stride(config: "PretrainedConfig") -> int:
    """RF-DETR and LW-DETR cut the patches into windows, which must come out whole."""
    backbone = getattr(config, "backbone_config", None)
    windows = getattr(backbone, "num_windows_side", None) or getattr(backbone, "num_windows", None)
    return math.lcm(2, windows) * getattr(backbone, "patch_size", 16) if windows else 32


def _fetch(name: str) -> tuple["PreTrainedModel", "BaseImageProcessor"]:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        import transformers
    except ImportError:
        raise InputError(f"model: {name} needs the extra 'huggingface': pip install transformers timm") from None

    def load(**options: bool) -> tuple["PreTrainedModel", "BaseImageProcessor"]:
        source = Path(name).expanduser()
        detector, report = transformers.AutoModelForObjectDetection.from_pretrained(
            source, use_safetensors=True, trust_remote_code=False, output_loading_info=True, **options
        )
        if report["missing_keys"]:
            raise ValueError(f"it has no weights for {min(report['missing_keys'])}")
        return detector.float(), transformers.AutoImageProcessor.from_pretrained(
            source, trust_remote_code=False, **options
        )

    try:
        with _without_reports(transformers.logging):
            try:
                return load(local_files_only=True)  # a robot with a full cache contacts nobody
            except OSError:
                return load()
    except Exception as error:  # the hub, the file readers and each architecture have their own error types
        cause = str(error).strip().splitlines()[0]
        raise InputError(f"model: cannot load {name} as a Hugging Face object detector: {cause:.300}") from None


@contextmanager
def _without_reports(logging: ModuleType) -> Iterator[None]:
    """Loading prints a table of every spare tensor, and a bar. Missing ones, which matter, are an error above."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
