"""Classic YOLOv5, v6.0 to v7.0, with its anchor head."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from uq_tta_ros.core.pipeline import Decoded, Decoding
from uq_tta_ros.models.base import Model
from uq_tta_ros.models.body import Body
from uq_tta_ros.models.checkpoint import Checkpoint

_OBJECTNESS = 4  # its place among an anchor's outputs: x, y, width, height, objectness, classes


class _Features(Body):
    def forward(self, images: Tensor) -> list[Tensor]:
        return [level.permute(0, 2, 3, 1) for level in super().forward(images)]


class _Level(nn.Module):
    """The head's last convolution at one stride, as a matrix, so that it can be applied to some cells alone."""

    def __init__(self, convolution: nn.Conv2d, anchors: Tensor, stride: float, classes: int) -> None:
        super().__init__()
        assert convolution.bias is not None
        # A head for masks has more outputs after each anchor's classes.
        rows = torch.arange(len(convolution.bias)).view(len(anchors), -1)[:, : _OBJECTNESS + 1 + classes].flatten()
        self.weight, self.bias = nn.Parameter(convolution.weight.flatten(1)[rows]), nn.Parameter(convolution.bias[rows])
        self.anchors, self.stride = nn.Parameter(anchors * stride), stride

    def forward(self, features: Tensor, decoding: Decoding) -> Decoded:
        """From (B, V, rows, columns, channels)."""
        (frames, _, rows, columns, _), anchors = features.shape, len(self.anchors)
        each = len(self.bias) // anchors  # outputs for each anchor
        features = decoding.dropout(features.float()).flatten(1, 3)
        cell, filled = torch.arange(features.shape[1], device=features.device).expand(frames, -1), None
        if decoding.sizes.exact:
            # No class score is above its objectness, so most cells need no more. NaN must stay, to be noticed.
            objectness = linear(features, self.weight[_OBJECTNESS::each], self.bias[_OBJECTNESS::each]).sigmoid()
            slots = decoding.sizes.take(~(objectness <= decoding.floor).all(2), "candidates")
            features, cell, filled = slots.pick(features), slots.rows, slots.filled[..., None, None]
        values = linear(features, self.weight, self.bias).sigmoid().unflatten(2, (anchors, each))
        offsets, extents, objectness, classes = values.split([2, 2, 1, each - _OBJECTNESS - 1], 3)
        position = torch.stack([cell % columns, cell // columns % rows], 2)[:, :, None]
        centres, halves = (offsets * 2 - 0.5 + position) * self.stride, (extents * 2) ** 2 * self.anchors / 2
        scores = classes * (objectness if filled is None else objectness * filled)
        view = (cell // (rows * columns))[..., None].expand(-1, -1, anchors)
        boxes = torch.cat([centres - halves, centres + halves], 3)
        return Decoded(boxes.flatten(1, 2), scores.flatten(1, 2), view.flatten(1))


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

    def decode(self, outputs: Sequence[Tensor], decoding: Decoding) -> Decoded:
        return Decoded.join([level(features, decoding) for level, features in zip(self.levels, outputs)])
