"""The pixel operations through OpenCV, which on one CPU core is about ten times faster than PyTorch."""

from collections.abc import Callable

import cv2
import numpy as np
import torch
from torch import Tensor

from uq_tta_ros.core.pixels import BLUR_KERNEL, GREY, Pixels, with_contrast
from uq_tta_ros.settings import View


class OpenCvPixels(Pixels):
    """Its images stay bytes."""

    @staticmethod
    def take(frames: Tensor) -> Tensor:
        return frames

    @staticmethod
    def paint(frames: Tensor, hidden: Tensor) -> Tensor:
        grey, where = np.full(frames.shape[1:], GREY, np.uint8), hidden.numpy().view(np.uint8)
        return _each(frames, lambda image: cv2.copyTo(grey, where, image.copy()))

    @staticmethod
    def recolour(bgr: Tensor, view: View) -> Tensor:
        def relight(image: np.ndarray) -> np.ndarray:
            # These three map each level to another, so they are worked out once for the 256 levels.
            mean = cv2.mean(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))[0] - 0.5  # torchvision rounds grey down
            levels = with_contrast(torch.arange(256.0), view.contrast, mean)
            table = Pixels.recolour(levels, View(brightness=view.brightness, gamma=view.gamma))
            return cv2.LUT(image, table.byte().numpy())

        if (view.contrast, view.brightness, view.gamma) != (1, 1, 1):
            bgr = _each(bgr, relight)
        return _each(bgr, lambda image: cv2.GaussianBlur(image, (BLUR_KERNEL,) * 2, view.blur)) if view.blur else bgr

    @staticmethod
    def resample(bgr: Tensor, width: int, height: int, mirror: bool = False) -> Tensor:
        def resample(image: np.ndarray) -> np.ndarray:
            resized = cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR)
            if mirror:  # a row of bytes read backwards is both mirrored and RGB
                return cv2.flip(resized.reshape(height, -1), 1).reshape(resized.shape)
            return cv2.cvtColor(resized, cv2.COLOR_BGR2RGB)

        return _each(bgr, resample)

    @staticmethod
    def grey(rgb: Tensor) -> Tensor:
        return _each(rgb, lambda image: cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)).float()

    @staticmethod
    def box_blur(grey: Tensor, side: int) -> Tensor:
        return _each(grey, lambda image: cv2.blur(image, (side, side)))


def _each(images: Tensor, change: Callable[[np.ndarray], np.ndarray]) -> Tensor:
    changed = [change(image) for image in images.numpy()]
    return torch.from_numpy(changed[0][None] if len(changed) == 1 else np.stack(changed))
