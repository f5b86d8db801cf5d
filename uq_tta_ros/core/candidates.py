"""The boxes that the network gave, before they are fused."""

from __future__ import annotations

from dataclasses import dataclass, replace

from torch import Tensor

from uq_tta_ros.core.boxes import FrameSize
from uq_tta_ros.core.sizes import Exact


@dataclass(frozen=True)
class Candidates:
    """Up to M boxes from V passes over each of B frames of one size. Boxes are x1, y1, x2, y2 in source pixels."""

    boxes: Tensor  # (B, M, 4); their dtype is that of all that follows
    scores: Tensor  # (B, M, classes)
    view: Tensor  # (B, M) the pass that gave each box
    filled: Tensor  # (B, M) the rows that count
    sound: Tensor  # (B,) the network's output was finite
    bounds: Tensor  # (V, 4) what each pass could see uncut; infinite where the frame's own border is in sight
    zooms: Tensor  # (V,)
    size: FrameSize

    def where(self, mask: Tensor) -> Candidates:
        return replace(self, filled=self.filled & mask)

    def compact(self) -> Candidates:
        """In as few rows as will hold them."""
        slots = Exact().take(self.filled, "candidates")
        boxes, scores, view = map(slots.pick, (self.boxes, self.scores, self.view))
        return replace(self, boxes=boxes, scores=scores, view=view, filled=slots.filled)
