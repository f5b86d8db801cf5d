"""The operations on pixels that views are made of."""

from torch import Tensor
from torch.nn.functional import interpolate
from torchvision.transforms.v2 import functional as transforms

from uq_tta_ros.settings import View

BLUR_KERNEL = 15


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
