"""The pixel operations through OpenCV, which on one CPU core is about ten times faster than PyTorch."""

import cv2
import torch
from torch import Tensor

from uq_tta_ros.core.pixels import BLUR_KERNEL, Pixels
from uq_tta_ros.settings import View


class OpenCvPixels(Pixels):
    @staticmethod
    def recolour(image: Tensor, view: View) -> Tensor:
        pixels = image.numpy()
        if (view.contrast, view.brightness, view.gamma) != (1, 1, 1):
            # These three map each level to another, so they are worked out once for the 256 levels.
            grey = cv2.mean(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))[0] - 0.5  # torchvision rounds grey down
            levels = (torch.arange(256.0) * view.contrast + grey * (1 - view.contrast)).clamp(0, 255).byte()
            table = Pixels.recolour(levels.view(-1, 1, 1), View(brightness=view.brightness, gamma=view.gamma))
            pixels = cv2.LUT(pixels, table.flatten().numpy())
        if view.blur:
            pixels = cv2.GaussianBlur(pixels, (BLUR_KERNEL, BLUR_KERNEL), view.blur)
        return torch.from_numpy(pixels)

    @staticmethod
    def resample(image: Tensor, width: int, height: int, mirror: bool) -> Tensor:
        resized = cv2.resize(image.numpy(), (width, height), interpolation=cv2.INTER_LINEAR)
        return torch.from_numpy(cv2.flip(resized, 1) if mirror else resized)
