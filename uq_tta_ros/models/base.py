"""What the pipeline needs from a detector."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from uq_tta_ros.core.pipeline import Decoded, Decoding
from uq_tta_ros.core.views import Canvas, letterbox
from uq_tta_ros.errors import InputError
from uq_tta_ros.settings import NEED_REDUNDANCY, Settings


class Model(nn.Module, ABC):
    """A `network`, which a runtime may speed up, and a `decode` that always runs in fp32."""

    network: nn.Module  # RGB (B, 3, H, W) from 0 to 1 in; a tuple of tensors out, each with the batch first
    names: tuple[str, ...]
    digest: str  # SHA-256 of the weights
    size: int  # the long side that it was trained for
    stride: int  # the sides of its input are multiples of this
    redundant = True  # it gives many boxes for each object, as the output-redundancy methods need
    has_dropout = True  # `decode` applies the dropout that it is given
    traceable = True  # `network` can be traced, captured and run at half precision
    runs_on = ""  # what runs `network`, if PyTorch does not

    @abstractmethod
    def decode(self, outputs: Sequence[Tensor], decoding: Decoding) -> Decoded:
        """The boxes in the network's outputs, which have a frame's views as their second axis: (B, V, ...)."""

    def fit(self, width: int, height: int, size: int) -> tuple[Canvas, float]:
        """The network's input for such a frame, and its pixels for each of the frame's."""
        return letterbox(width, height, size, self.stride), size / max(width, height)

    def check_settings(self, settings: Settings) -> None:
        if settings.method in NEED_REDUNDANCY and not self.redundant:
            raise InputError(f"method {settings.method} needs many boxes for each object; {settings.model} gives one")
        if settings.resolved_method().dropout and not self.has_dropout:
            raise InputError(f"method {settings.method} needs a convolutional head, which {settings.model} lacks")


def all_boxes(boxes: Tensor, scores: Tensor) -> Decoded:
    """The result of `decode`, from boxes (B, V, A, 4) and scores (B, V, A, classes)."""
    view = torch.arange(boxes.shape[1], device=boxes.device)[:, None].expand(*boxes.shape[:3])
    return Decoded(boxes.flatten(1, 2), scores.flatten(1, 2), view.flatten(1))
