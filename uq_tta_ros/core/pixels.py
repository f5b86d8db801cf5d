"""The operations on pixels that views are made of."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, conv2d, interpolate, pad

from uq_tta_ros.settings import View

BLUR_KERNEL = 15
GREY = 114  # what YOLO pads with


class Pixels:
    """On images (B, H, W, 3) of whole levels from 0 to 255.

    These hold them as floats, since TensorRT computes nothing in bytes. A runtime may swap in quicker ones that give
    the same within a level or two.
    """

    @staticmethod
    def take(frames: Tensor) -> Tensor:
        """From bytes to what the other operations work on."""
        return frames.float()

    @staticmethod
    def paint(frames: Tensor, hidden: Tensor) -> Tensor:
        return frames.masked_fill(hidden[..., None], GREY)

    @staticmethod
    def recolour(bgr: Tensor, view: View) -> Tensor:
        """The paper's four augmentations, as torchvision defines them for bytes."""
        if view.contrast != 1:
            blue, green, red = bgr.unbind(3)
            mean = (0.2989 * red + 0.587 * green + 0.114 * blue).floor().mean((1, 2))
            bgr = with_contrast(bgr, view.contrast, mean[:, None, None, None])
        if view.brightness != 1:
            bgr = (bgr * view.brightness).clamp(max=255).floor()
        if view.gamma != 1:
            bgr = ((bgr / 255) ** view.gamma * 255.999).floor()
        return _gaussian_blur(bgr, view.blur) if view.blur else bgr

    @staticmethod
    def resample(bgr: Tensor, width: int, height: int, mirror: bool = False) -> Tensor:
        """To RGB, as YOLOv5's letterbox resizes: bilinear, with no antialiasing, and with halves rounded up."""
        resized = interpolate(bgr.permute(0, 3, 1, 2), (height, width), mode="bilinear").permute(0, 2, 3, 1)
        return (resized + 0.5).floor().flip((2, 3) if mirror else (3,))

    @staticmethod
    def grey(rgb: Tensor) -> Tensor:
        """(B, H, W), as floats."""
        red, green, blue = rgb.unbind(3)
        return (0.299 * red + 0.587 * green + 0.114 * blue).round()

    @staticmethod
    def box_blur(grey: Tensor, side: int) -> Tensor:
        padded = pad(grey[:, None], [side // 2] * 4, "reflect")
        return avg_pool2d(avg_pool2d(padded, (1, side), 1), (side, 1), 1)[:, 0]


def with_contrast(levels: Tensor, factor: float, mean: Tensor | float) -> Tensor:
    return (levels * factor + mean * (1 - factor)).clamp(0, 255).floor()


def _gaussian_blur(images: Tensor, sigma: float) -> Tensor:
    reach = min(BLUR_KERNEL // 2, min(images.shape[1:3]) - 1)  # it reflects at the border, so it must fit the image
    weights = (-((torch.arange(-reach, reach + 1, device=images.device) / sigma) ** 2) / 2).softmax(0)
    planes, row = pad(images.permute(0, 3, 1, 2), [reach] * 4, "reflect"), weights.expand(3, 1, 1, -1)
    return conv2d(conv2d(planes, row, groups=3), row.mT, groups=3).round().permute(0, 2, 3, 1)
