"""The backbone and neck of a YOLO, classic or not."""

from typing import TypeVar

from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from uq_tta_ros.errors import InputError
from uq_tta_ros.models.checkpoint import Checkpoint

Module = TypeVar("Module", bound=nn.Module)


class _Doubling(nn.Module):
    """`Upsample` with sizes in whole numbers, since OpenVINO cannot follow a size through a float."""

    def forward(self, features: Tensor) -> Tensor:
        return nn.functional.interpolate(features, [2 * side for side in features.shape[2:]])


def _doubles(layer: nn.Module) -> bool:
    return isinstance(layer, nn.Upsample) and (layer.mode, layer.scale_factor) == ("nearest", 2)


class Body(nn.Module):
    """Runs every layer before the head, and returns the feature maps that the head reads."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        *layers, head = checkpoint.layers
        self.layers = fold_batch_norm(nn.ModuleList(_Doubling() if _doubles(layer) else layer for layer in layers))
        self.sources = [layer.f for layer in layers]
        self.taps = list(head.f)
        first = next(one for one in self.layers.modules() if isinstance(one, nn.Conv2d))
        focus = 4 if type(layers[0]).__name__ == "Focus" else 1  # it stacks four pixels before its convolution
        if first.in_channels not in (focus, 3 * focus):
            raise InputError(f"model: it takes {first.in_channels // focus} channels, and frames have one or three")
        self.grey = first.in_channels == focus

    def forward(self, images: Tensor) -> list[Tensor]:
        if self.grey:  # by OpenCV's weights, as its training images were read
            images = 0.299 * images[:, :1] + 0.587 * images[:, 1:2] + 0.114 * images[:, 2:]
        made: list[Tensor] = []
        for layer, source in zip(self.layers, self.sources):
            if not made:
                made.append(layer(images))
            else:
                made.append(layer(made[source] if isinstance(source, int) else [made[index] for index in source]))
        return [made[index] for index in self.taps]


def fold_batch_norm(module: Module) -> Module:
    for block in module.eval().modules():
        if type(block).__name__ in ("Conv", "DWConv") and isinstance(getattr(block, "bn", None), nn.BatchNorm2d):
            assert isinstance(block.conv, nn.Conv2d) and isinstance(block.bn, nn.BatchNorm2d)
            block.conv, block.bn = fuse_conv_bn_eval(block.conv, block.bn), nn.Identity()
    return module
