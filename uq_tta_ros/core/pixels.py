"""The operations on pixels that views are made of."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate
from torchvision.transforms.v2 import functional as transforms

from uq_tta_ros.checks import check_frame_size
from uq_tta_ros.errors import InputError
from uq_tta_ros.settings import View

BLUR_KERNEL = 15


def to_rgb(image: np.ndarray) -> Tensor:
    """From a user's 8-bit array, BGR (H, W, 3) or grey (H, W)."""
    if not isinstance(image, np.ndarray):
        raise InputError(f"the image must be a NumPy array, not {type(image).__name__}")
    if image.dtype != np.uint8 or image.ndim not in (2, 3) or image.shape[2:] not in ((), (1,), (3,)):
        raise InputError(f"the image must be uint8 with shape (H, W, 3) or (H, W), not {image.dtype} {image.shape}")
    check_frame_size(image.shape[1], image.shape[0])
    return torch.from_numpy(cv2.cvtColor(image, cv2.COLOR_BGR2RGB if image.shape[2:] == (3,) else cv2.COLOR_GRAY2RGB))


class Pixels:
    """On 8-bit RGB images (H, W, 3). A runtime may swap in quicker ones that give the same within a level or two."""

    @staticmethod
    def recolour(image: Tensor, view: View) -> Tensor:
        """The paper's four augmentations, as torchvision defines them."""
        image = image.permute(2, 0, 1)
        if view.contrast != 1:
            image = transforms.adjust_contrast(image, view.contrast)
        if view.brightness != 1:
            image = transforms.adjust_brightness(image, view.brightness)
        if view.gamma != 1:
            image = transforms.adjust_gamma(image, view.gamma)
        if view.blur:
            # The blur reflects at the border, so its kernel must fit the image.
            kernel = min(BLUR_KERNEL, 2 * min(image.shape[1:]) - 1)
            image = transforms.gaussian_blur(image, [kernel, kernel], [view.blur, view.blur])
        return image.permute(1, 2, 0)

    @staticmethod
    def resample(image: Tensor, width: int, height: int, mirror: bool) -> Tensor:
        """As YOLOv5's letterbox resizes: bilinear, with no antialiasing, and with halves rounded up."""
        resized = interpolate(image.permute(2, 0, 1)[None].float(), (height, width), mode="bilinear")
        image = (resized[0] + 0.5).byte().permute(1, 2, 0)
        return image.flip(1) if mirror else image
