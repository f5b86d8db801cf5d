import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.transforms import functional as reference

from uq_tta_ros.core.boxes import FrameSize
from uq_tta_ros.core.pixels import Pixels
from uq_tta_ros.core.views import lay_out, letterbox
from uq_tta_ros.runtimes.opencv import OpenCvPixels
from uq_tta_ros.settings import AUGMENTATIONS, METHODS, View, colour_views

NOISE = torch.from_numpy(np.random.default_rng(0).integers(0, 256, (1, 90, 160, 3), np.uint8))
VIEWS = st.builds(
    View,
    mirror=st.booleans(),
    shift=st.integers(-32, 32),
    zoom=st.sampled_from([0.25, 0.75, 1, 1.5, 3, 8]),
    offset_x=st.floats(-1, 1),
    offset_y=st.floats(-1, 1),
)


def to_source(layout, *boxes):
    mapped, whole = layout.to_source(torch.tensor(boxes), torch.zeros(len(boxes), dtype=torch.long))
    return mapped[whole]


def laid_out(view, width, height, size=640, focus=(0.5, 0.5)):
    frame = FrameSize.of(width, height, size / max(width, height))
    return lay_out((view,), frame, letterbox(width, height, size, 32), focus)


def render(layout, frame, pixels=Pixels):
    return layout.render(pixels.take(frame[None]), 0, pixels)[0]


def test_the_papers_views():
    factors = [0.3, 0.725, 1.15, 1.575, 2]
    assert METHODS["paper"].views == (*(View(contrast=f) for f in factors), *(View(brightness=f) for f in factors))


def test_letterbox_of_720p():
    canvas = render(laid_out(View(), 1280, 720), torch.zeros(720, 1280, 3, dtype=torch.uint8))
    assert canvas.shape == (384, 640, 3)
    assert (canvas[:12] == 114).all() and (canvas[12:372] == 0).all() and (canvas[372:] == 114).all()


@pytest.mark.parametrize("name", AUGMENTATIONS)
@pytest.mark.parametrize("pixels", [Pixels, OpenCvPixels])
def test_augmentations_are_torchvisions(name, pixels):
    for view in colour_views(name):
        image, value = NOISE[0].permute(2, 0, 1), getattr(view, name)
        blurred = name == "blur"
        wanted = (
            reference.gaussian_blur(image, 15, value) if blurred else getattr(reference, f"adjust_{name}")(image, value)
        )
        assert (pixels.recolour(pixels.take(NOISE), view)[0].int() - wanted.permute(1, 2, 0)).abs().max() <= 1 + blurred


@given(VIEWS, st.integers(1, 300), st.integers(1, 300))
def test_opencv_renders_what_pytorch_does_at_any_shape(view, width, height):
    frame, layout = (torch.from_numpy(cv2.resize(NOISE[0].numpy(), (width, height))), laid_out(view, width, height, 96))
    plain, quick = render(layout, frame), render(layout, frame, OpenCvPixels)
    assert plain.shape == quick.shape == (layout.canvas[1], layout.canvas[0], 3)
    assert (plain.int() - quick).abs().max() <= 1


@pytest.mark.parametrize("size", [(1280, 720), (601, 997)])
@pytest.mark.parametrize("view", [View(), View(mirror=True, shift=4), View(zoom=2.5, mirror=True), View(zoom=0.75)])
def test_a_box_seen_in_a_view_maps_back(size, view):
    frame = torch.zeros(size[1], size[0], 3, dtype=torch.uint8)
    x, y = size[0] // 2 - 70, size[1] // 2 - 20
    frame[y : y + 60, x : x + 90] = 255
    layout = laid_out(view, *size)
    rows, columns = (render(layout, frame)[..., 0] > 127).nonzero(as_tuple=True)
    found = to_source(layout, [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
    np.testing.assert_allclose(found[0], [x, y, x + 90, y + 60], atol=0.6 / (layout.size.scale * view.zoom))


def test_a_box_cut_by_a_crop_is_dropped_but_one_at_the_frames_border_is_kept():
    layout = laid_out(View(zoom=2, offset_x=-1), 1280, 720)
    found = to_source(layout, [-5.0, 100, 50, 150], [600, 100, 639, 150], [100, 1, 150, 50])
    assert found.tolist() == [[0, 268, 50, 318]]


def test_the_focus_moves_the_crop():
    x, y = laid_out(View(zoom=4), 1280, 720, focus=(0.25, 1.0)).axes[0]
    assert (x.start, x.stop, y.stop) == (160, 480, 720)
