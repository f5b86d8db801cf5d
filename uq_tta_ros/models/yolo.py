"""Ultralytics' anchor-free detectors: YOLOv5u, v8, 11, and the NMS-free YOLO26."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from uq_tta_ros.core.pipeline import Decoded, Decoding
from uq_tta_ros.models.base import Model, all_boxes
from uq_tta_ros.models.body import Body, fold_batch_norm
from uq_tta_ros.models.checkpoint import Checkpoint


class _Features(Body):
    """Stops before the last convolution of each branch: the box branches first, then the class branches."""

    def __init__(self, checkpoint: Checkpoint, branches: list[nn.Sequential]) -> None:
        super().__init__(checkpoint)
        self.branches = fold_batch_norm(nn.ModuleList(branch[:-1] for branch in branches))

    def forward(self, images: Tensor) -> list[Tensor]:
        return [branch(level) for branch, level in zip(self.branches, super().forward(images) * 2)]


class UltralyticsYolo(Model):
    # Heads for masks and key points have the same branches for boxes, and only those are run.
    _kinds = "Detect", "v10Detect", "Segment", "Segment26", "Pose", "Pose26"
    heads = tuple(f"ultralytics.nn.modules.{home}{kind}" for kind in _kinds for home in ("head.", ""))

    def __init__(self, checkpoint: Checkpoint, digest: str) -> None:
        super().__init__()
        head = checkpoint.layers[-1]
        self.redundant = getattr(head, "one2one_cv2", None) is None
        branches = [*head.cv2, *head.cv3] if self.redundant else [*head.one2one_cv2, *head.one2one_cv3]
        self.network = _Features(checkpoint, branches)
        self.last = nn.ModuleList(branch[-1] for branch in branches)
        self.distances, self.strides = head.dfl, head.stride.tolist()
        self.names, self.digest = checkpoint.names, digest
        self.stride = int(max(self.strides))
        trained = checkpoint.train_args.get("imgsz") or 640
        self.size = int(max(trained) if isinstance(trained, list | tuple) else trained)

    def decode(self, outputs: Sequence[Tensor], decoding: Decoding) -> Decoded:
        from ultralytics.utils.tal import dist2bbox, make_anchors

        frames_and_views = outputs[0].shape[:2]
        maps = [last(decoding.dropout(level.float()).flatten(0, 1)) for last, level in zip(self.last, outputs)]
        levels = len(self.strides)
        sides, logits = (torch.cat([level.flatten(2) for level in part], 2) for part in (maps[:levels], maps[levels:]))
        points, strides = make_anchors(maps[:levels], self.strides)
        boxes = dist2bbox(self.distances(sides).mT, points, xywh=False) * strides
        return all_boxes(*(part.unflatten(0, frames_and_views) for part in (boxes, logits.mT.sigmoid())))
