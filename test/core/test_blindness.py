import json
import warnings

import cv2
import numpy as np
import pytest
import torch
from made import assert_same
from PIL import Image

from uq_tta_ros import BlindWarning, InputError
from uq_tta_ros.core.blindness import SightCheck
from uq_tta_ros.core.boxes import FrameSize
from uq_tta_ros.core.pixels import Pixels
from uq_tta_ros.fitting.copies import blurred, compressed, noisy
from uq_tta_ros.formats.saved import open_results
from uq_tta_ros.pictures import to_bgr
from uq_tta_ros.runtimes.opencv import OpenCvPixels
from uq_tta_ros.tables import CAUSES


def why_blind(image, hidden=None):
    """In PyTorch and in OpenCV alike."""
    check = SightCheck.of(FrameSize.of(image.shape[1], image.shape[0], 1), hidden)
    frames = torch.from_numpy(to_bgr(image))[None]
    (cause,) = {CAUSES[check(pixels.take(frames), pixels)] for pixels in (Pixels, OpenCvPixels)}
    return cause


def covered(image):
    image = image.copy()
    image[:, image.shape[1] // 10 :] = 60, 70, 90
    return image


SPOILERS = {
    "black": lambda image: np.full_like(image, 6),
    "white": lambda image: np.full_like(image, 250),
    "noise": lambda image: noisy(np.full_like(image, 100), 40, np.random.default_rng(1)),
    "smeared": lambda image: blurred(image, 0.04 * image.shape[1]),
    "covered": covered,
}


def spoilt(image, cause):
    return compressed(noisy(SPOILERS[cause](image), 3, np.random.default_rng(0)), 80)


@pytest.mark.parametrize("cause", SPOILERS)
@pytest.mark.parametrize("size", [(1280, 720), (640, 480), (320, 240)])
def test_each_kind_is_caught_and_named(street, cause, size):
    image = spoilt(cv2.resize(street, size, interpolation=cv2.INTER_AREA), cause)
    assert why_blind(image) == why_blind(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)) == cause


def test_real_frames_are_not_blind_even_at_night(files):
    images = [cv2.imread(str(file)) for file in files[::2]]
    assert sum(image.mean() < 30 for image in images) > 10
    assert not any(map(why_blind, images))


def test_python_warns_and_a_setting_turns_the_check_off(detector, street):
    with pytest.warns(BlindWarning, match="black"):
        found = detector()(street * 0)
    assert found.blind and found[:1].blind_cause == "black" and not len(found)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert not detector().changed(blind_check=False)(street * 0).blind and not detector()(street).blind


def test_a_confident_detection_proves_sight(detector, street):
    left, top, right, bottom = detector()(street).boxes[0].round().astype(int)
    patch = cv2.resize(street[top:bottom, left:right], (200, 150), interpolation=cv2.INTER_AREA)
    image = np.full_like(street, 114)
    image[300:450, 500:700] = patch
    assert why_blind(image) == "covered" and detector()(image).scores[0] > 0.5


@pytest.mark.parametrize("name", ["a.jsonl", "bag"])
@pytest.mark.parametrize("sighted", [0, 1])
def test_blind_frames_are_stored_and_counted(cli, files, labels, tmp_path, name, sighted):
    (tmp_path / "in").mkdir()
    for file, gain in zip(files, [0, sighted]):
        cv2.imwrite(str(tmp_path / "in" / file.name), cv2.imread(str(file)) * gain)
    cli("detect", tmp_path / "in", "--out", tmp_path / name)
    with open_results(tmp_path / name) as saved:
        stored = [(one.name, one.width, one.detections.blind_cause, one.dropped) for one in saved]
    assert stored == [(files[0].name, 1280, "black", False), (files[1].name, 1280, "" if sighted else "black", False)]
    assert name == "bag" or json.loads((tmp_path / name).read_text().splitlines()[0])["blind"] is True
    assert "were blind" in cli("evaluate", tmp_path / name, "--labels", labels, "--out", tmp_path)
    assert json.loads((tmp_path / "metrics.json").read_text())["frames"]["blind"] == 2 - sighted


@pytest.fixture
def left_hidden(tmp_path):
    mask = np.full((360, 640), 255, np.uint8)
    mask[:, :320] = 0
    cv2.imwrite(str(tmp_path / "mask.png"), mask)
    return tmp_path / "mask.png"


def test_a_mask_leaves_the_body_out_of_the_detections(detector, street, left_hidden):
    masked, kept = detector().changed(mask=left_hidden), street.copy()
    plain, found = detector()(street), masked(street)
    assert (plain.boxes[:, 2] < 640).any() and len(found) and (found.boxes[:, [0, 2]].mean(1) > 630).all()
    assert np.array_equal(street, kept)
    kept[:, :640] = street[::-1, :640]
    assert_same(masked(kept), found)


def test_the_body_neither_hides_blindness_nor_causes_it(street):
    hidden = np.ones((720, 1280), np.uint8)
    hidden[:, :128] = 0
    assert why_blind(covered(street), hidden) == ""
    hidden[:, :640] = 0
    assert why_blind(street * hidden[..., None]) == "" and why_blind(street * hidden[..., None], hidden) == "black"


@pytest.mark.parametrize("name", ["layer.png", "mask.jpg", "bits.bmp", "deep.png"])
def test_a_mask_may_be_saved_in_any_usual_way(detector, left_hidden, name):
    levels = np.asarray(Image.open(left_hidden))
    forms = {"layer.png": np.dstack([levels * 0] * 3 + [255 - levels]), "bits.bmp": levels > 0}
    forms |= {"mask.jpg": levels, "deep.png": levels * np.uint16(257)}
    Image.fromarray(forms[name]).save(left_hidden.with_name(name))
    assert np.array_equal(detector().changed(mask=left_hidden.with_name(name)).plan.hidden, levels == 0)


def test_an_unusable_mask_is_refused(detector, street, left_hidden, tmp_path):
    with pytest.raises(InputError, match="640×360, which is not the shape of the 960×720 frame"):
        detector().changed(mask=left_hidden)(street[:, :960])
    with pytest.raises(InputError, match="cannot read"):
        detector().changed(mask=tmp_path / "missing.png")
    for picture in (street, street * 0, (street > 128).astype(np.uint8)):
        cv2.imwrite(str(tmp_path / "bad.png"), picture)
        with pytest.raises(InputError, match="must be black over"):
            detector().changed(mask=tmp_path / "bad.png")
