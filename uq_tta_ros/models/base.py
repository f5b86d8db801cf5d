"""What the pipeline needs from a detector."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from torch import Tensor, nn

from uq_tta_ros.errors import InputError
from uq_tta_ros.settings import NEED_REDUNDANCY, Settings

Dropout = Callable[[Tensor], Tensor]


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

    @abstractmethod
    def decode(
        self, outputs: Sequence[Tensor], canvas: tuple[int, int], floor: float, dropout: Dropout
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The M boxes whose best score is above `floor`.

        Returns corners (M, 4) in pixels of the canvas (width, height), class scores (M, classes), and batch index (M,).
        """

    def check_method(self, settings: Settings) -> None:
        if settings.method in NEED_REDUNDANCY and not self.redundant:
            raise InputError(f"method {settings.method} needs many boxes for each object; {settings.model} gives one")
        if settings.resolved_method().dropout and not self.has_dropout:
            raise InputError(f"method {settings.method} needs a convolutional head, which {settings.model} lacks")


def above(boxes: Tensor, scores: Tensor, floor: float) -> tuple[Tensor, Tensor, Tensor]:
    """The result of `decode`, from all boxes (B, A, 4) and scores (B, A, classes)."""
    require_finite(boxes.sum() + scores.sum())
    image, anchor = (scores.amax(2) > floor).nonzero(as_tuple=True)
    return boxes[image, anchor], scores[image, anchor], image


def require_finite(values: Tensor) -> None:
    """NaN is below no threshold and above none, so it would otherwise pass for an empty scene."""
    if not values.sum().isfinite():
        raise FloatingPointError("the network's output is not finite")
