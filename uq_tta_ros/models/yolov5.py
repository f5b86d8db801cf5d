"""Classic YOLOv5, v6.0 to v7.0, with its anchor head."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from uq_tta_ros.models.base import Dropout, Model, require_finite
from uq_tta_ros.models.body import Body
from uq_tta_ros.models.checkpoint import Checkpoint

_OBJECTNESS = 4  # its place among an anchor's outputs: x, y, width, height, objectness, classes


class _Features(Body):
    def forward(self, images: Tensor) -> list[Tensor]:
        return [level.permute(0, 2, 3, 1) for level in super().forward(images)]


class _Level(nn.Module):
    """The head's last convolution at one stride, as a matrix that is applied only where there may be an object."""

    def __init__(self, convolution: nn.Conv2d, anchors: Tensor, stride: float, classes: int) -> None:
        super().__init__()
        assert convolution.bias is not None
        # A head for masks has more outputs after each anchor's classes.
        rows = torch.arange(len(convolution.bias)).view(len(anchors), -1)[:, : _OBJECTNESS + 1 + classes].flatten()
        self.weight, self.bias = nn.Parameter(convolution.weight.flatten(1)[rows]), nn.Parameter(convolution.bias[rows])
        self.anchors, self.stride = nn.Parameter(anchors * stride), stride

    def forward(self, features: Tensor, floor: float) -> tuple[Tensor, Tensor, Tensor]:
        each = len(self.bias) // len(self.anchors)  # outputs for each anchor
        # No class score is above its objectness.
        objectness = linear(features, self.weight[_OBJECTNESS::each], self.bias[_OBJECTNESS::each]).sigmoid()
        require_finite(objectness)
        image, row, column = (objectness.amax(3) > floor).nonzero(as_tuple=True)
        values = linear(features[image, row, column], self.weight, self.bias).sigmoid().unflatten(1, (-1, each))
        offsets, extents, objectness, classes = values.tensor_split([2, _OBJECTNESS, _OBJECTNESS + 1], -1)
        scores = classes * objectness
        centres = (offsets * 2 - 0.5 + torch.stack([column, row], 1)[:, None]) * self.stride
        halves = (extents * 2) ** 2 * self.anchors / 2
        cell, anchor = (scores.amax(2) > floor).nonzero(as_tuple=True)
        return torch.cat([centres - halves, centres + halves], 2)[cell, anchor], scores[cell, anchor], image[cell]


class ClassicYolov5(Model):
    heads = ("models.yolo.Detect", "models.yolo.Segment")

    def __init__(self, checkpoint: Checkpoint, digest: str) -> None:
        super().__init__()
        head = checkpoint.layers[-1]
        self.network = _Features(checkpoint)
        self.levels = nn.ModuleList(
            _Level(*level, len(checkpoint.names)) for level in zip(head.m, head.anchors, head.stride.tolist())
        )
        self.names, self.digest = checkpoint.names, digest
        self.stride = int(head.stride.max())
        self.size = 1280 if self.stride > 32 else 640  # the P6 models are trained at 1280

    def decode(
        self, outputs: Sequence[Tensor], canvas: tuple[int, int], floor: float, dropout: Dropout
    ) -> tuple[Tensor, Tensor, Tensor]:
        levels = [level(dropout(features.float()), floor) for level, features in zip(self.levels, outputs)]
        boxes, scores, image = (torch.cat(column) for column in zip(*levels))
        return boxes, scores, image
