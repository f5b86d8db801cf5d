"""The backbone and neck of a YOLO, classic or not."""

from typing import TypeVar

from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from uq_tta_ros.models.checkpoint import Checkpoint

Module = TypeVar("Module", bound=nn.Module)


class Body(nn.Module):
    """Runs every layer before the head, and returns the feature maps that the head reads."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        *layers, head = checkpoint.layers
        self.layers = fold_batch_norm(nn.ModuleList(layers))
        self.sources = [layer.f for layer in layers]
        self.taps = list(head.f)

    def forward(self, images: Tensor) -> list[Tensor]:
        made: list[Tensor] = []
        for layer, source in zip(self.layers, self.sources):
            if not made:
                made.append(layer(images))
            else:
                made.append(layer(made[source] if isinstance(source, int) else [made[index] for index in source]))
        return [made[index] for index in self.taps]


def fold_batch_norm(module: Module) -> Module:
    for block in module.eval().modules():
        if type(block).__name__ in ("Conv", "DWConv") and isinstance(block.bn, nn.BatchNorm2d):
            assert isinstance(block.conv, nn.Conv2d)
            block.conv, block.bn = fuse_conv_bn_eval(block.conv, block.bn), nn.Identity()
    return module
