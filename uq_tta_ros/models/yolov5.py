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


class _Level(nn.Module):
    """The head's last convolution at one stride, as a matrix, so that it can be applied to some cells alone."""

    def __init__(self, convolution: nn.Conv2d, anchors: Tensor, stride: float, classes: int) -> None:
        super().__init__()
        assert convolution.bias is not None
        # A head for masks has more outputs after each anchor's classes.
        rows = torch.arange(len(convolution.bias)).view(len(anchors), -1)[:, : _OBJECTNESS + 1 + classes].flatten()
        self.weight, self.bias = nn.Parameter(convolution.weight.flatten(1)[rows]), nn.Parameter(convolution.bias[rows])
        self.anchors, self.stride = nn.Parameter(anchors * stride), stride

    def objectness(self, features: Tensor) -> Tensor:
        """Of each cell's anchors. No class score is above it."""
        each = len(self.bias) // len(self.anchors)
        return linear(features, self.weight[_OBJECTNESS::each], self.bias[_OBJECTNESS::each]).sigmoid()

    def forward(self, features: Tensor, objectness: Tensor, decoding: Decoding) -> Decoded:
        """From (B, V, rows, columns, channels), and their objectness."""
        (frames, _, rows, columns, _), anchors = features.shape, len(self.anchors)
        each = len(self.bias) // anchors  # outputs for each anchor
        given = features.float()
        features = decoding.dropout(given)
        objectness = objectness if features is given else self.objectness(features)
        features = features.flatten(1, 3)
        cell, filled = torch.arange(features.shape[1], device=features.device).expand(frames, -1), None
        if decoding.sizes.exact:
            # Most cells need no more than their objectness. NaN must stay, to be noticed.
            slots = decoding.sizes.take(~(objectness <= decoding.floor).all(4).flatten(1), "candidates")
            features, cell, filled = slots.pick(features), slots.rows, slots.filled[..., None, None]
        values = linear(features, self.weight, self.bias).sigmoid().unflatten(2, (anchors, each))
        offsets, extents, objectness, classes = values.split([2, 2, 1, each - _OBJECTNESS - 1], 3)
        position = torch.stack([cell % columns, cell // columns % rows], 2)[:, :, None]
        centres, halves = (offsets * 2 - 0.5 + position) * self.stride, (extents * 2) ** 2 * self.anchors / 2
        scores = classes * (objectness if filled is None else objectness * filled)
        view = (cell // (rows * columns))[..., None].expand(-1, -1, anchors)
        boxes = torch.cat([centres - halves, centres + halves], 3)
        return Decoded(boxes.flatten(1, 2), scores.flatten(1, 2), view.flatten(1))


class _Features(Body):
    """Each level's features, and then each one's objectness, which is cheapest while they are in a core's cache."""

    def __init__(self, checkpoint: Checkpoint, levels: nn.ModuleList) -> None:
        super().__init__(checkpoint)
        self.levels = levels

    def forward(self, images: Tensor) -> list[Tensor]:
        features = [level.permute(0, 2, 3, 1) for level in super().forward(images)]
        return [*features, *(level.objectness(one) for level, one in zip(self.levels, features))]  # type: ignore[operator]


class ClassicYolov5(Model):
    heads = ("models.yolo.Detect", "models.yolo.Segment")

    def __init__(self, checkpoint: Checkpoint, digest: str) -> None:
        super().__init__()
        head = checkpoint.layers[-1]
        self.levels = nn.ModuleList(
            _Level(*level, len(checkpoint.names)) for level in zip(head.m, head.anchors, head.stride.tolist())
        )
        self.network = _Features(checkpoint, self.levels)
        self.names, self.digest = checkpoint.names, digest
        self.stride = int(head.stride.max())
        self.size = 1280 if self.stride > 32 else 640  # the P6 models are trained at 1280

    def decode(self, outputs: Sequence[Tensor], decoding: Decoding) -> Decoded:
        given = zip(self.levels, outputs, outputs[len(self.levels) :])
        return Decoded.join([level(features, objectness, decoding) for level, features, objectness in given])
