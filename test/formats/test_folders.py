import io
import os

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from uq_tta_ros import InputError
from uq_tta_ros.formats.images.compressed import decode_file, to_8_bits
from uq_tta_ros.formats.inputs import open_source
from uq_tta_ros.formats.messages.images import decode_message, image_message
from uq_tta_ros.formats.messages.types import header

RAMP = np.dstack(np.broadcast_arrays(np.arange(64)[:, None] * 4, np.arange(96) * 2, 90)).astype(np.uint8)


def read(path):
    with open_source(path) as source:
        return {frame.name: image for frame, image in source.images()}, source.problems


def encoded(kind, **options):
    stream = io.BytesIO()
    Image.fromarray(RAMP[..., ::-1]).save(stream, kind, **options)
    return stream.getvalue()


@pytest.mark.parametrize(("suffix", "kind"), [("jfif", "JPEG"), ("jp2", "JPEG2000"), ("avif", "AVIF"), ("PNM", "PPM")])
def test_other_suffixes_are_read(tmp_path, suffix, kind):
    (tmp_path / f"a.{suffix}").write_bytes(encoded(kind))
    assert cv2.absdiff(read(tmp_path)[0][f"a.{suffix}"], RAMP).mean() < 3


def test_links_are_followed_once_and_never_upward(tmp_path):
    for folder in ("frames/own", "elsewhere", "beside"):
        (tmp_path / folder).mkdir(parents=True)
        cv2.imwrite(str(tmp_path / folder / "a.png"), RAMP)
    for name, target in {"linked": "elsewhere", "again": "frames/own", "up": ".", "own/loop": "frames"}.items():
        (tmp_path / "frames" / name).symlink_to(tmp_path / target)
    assert list(read(tmp_path / "frames")[0]) == ["linked/a.png", "own/a.png"]


def test_every_page_of_a_tiff_is_a_frame(tmp_path):
    pages = [RAMP, RAMP[::-1], RAMP[:, ::-1]]
    cv2.imwritemulti(str(tmp_path / "stack.tif"), [page.astype(np.uint16) << 4 for page in pages])
    frames, problems = read(tmp_path / "stack.tif")
    assert list(frames) == ["stack.tif", "stack.tif#2", "stack.tif#3"] and not problems
    assert all(cv2.absdiff(frame, page).max() <= 1 for frame, page in zip(frames.values(), pages))


def test_what_is_left_out_is_named(tmp_path, caplog):
    cv2.imwrite(str(tmp_path / "a.png"), RAMP)
    for name in ("run.mcap", "b.dng", "a.txt", "._a.png"):
        (tmp_path / name).write_bytes(b"something")
    (tmp_path / "moving.png").write_bytes(encoded("PNG", save_all=True, append_images=[Image.fromarray(RAMP)]))
    frames, problems = read(tmp_path)
    assert list(frames) == ["a.png"] and "animation" in problems[0] and ": b.dng, run.mcap\n" in caplog.text


@pytest.mark.parametrize(
    "exif", [b"Exif\0\0garbage here", b"Exif\0\0II*\0\xff\xff\0\0", b"Exif\0\0MM\0*\0\0\0\x08\0\x09\x01"]
)
def test_broken_exif_leaves_the_picture_good(cli, tmp_path, exif):
    (tmp_path / "a.jpg").write_bytes(encoded("JPEG", exif=exif))
    cli("bag", tmp_path / "a.jpg", "--out", tmp_path / "bag")
    assert np.array_equal(read(tmp_path / "bag")[0]["a.jpg"], decode_file(encoded("JPEG")))


def test_a_name_that_is_not_utf8_goes_into_a_bag(cli, tmp_path):
    (tmp_path / "in").mkdir()
    for name in (b"caf\xe9.png", b"caf\xe8.png"):
        (tmp_path / "in" / os.fsdecode(name)).write_bytes(encoded("PNG"))
    cli("bag", tmp_path / "in", "--out", tmp_path / "bag")
    assert list(read(tmp_path / "bag")[0]) == ["caf\\xe8.png", "caf\\xe9.png"]


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("encoding", ["mono16", "bayer_rggb16"])
def test_low_bits_are_shifted_up(bits, encoding):
    def decoded(pixels, name):
        message = image_message(RAMP, header(0, ""))
        vars(message).update(encoding=name, data=pixels.view(np.uint8).ravel(), step=pixels.strides[0])
        return decode_message(message)

    grey = np.ascontiguousarray(RAMP[..., 0])
    deep = decoded(grey.astype("<u2") << bits - 8, encoding)
    assert cv2.absdiff(deep, decoded(grey, encoding.replace("16", "8"))).max() <= 2


def test_a_full_range_frame_is_scaled_and_not_stretched():
    assert to_8_bits(np.array([[0, 257 * 10, 257 * 70]], np.uint16)).tolist() == [[0, 10, 70]]


@settings(max_examples=40)
@given(
    kind=st.sampled_from(["JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP", "JPEG2000", "AVIF"]), share=st.floats(0, 0.99)
)
def test_a_cut_off_picture_fails_clearly_or_is_right(kind, share):
    data = encoded(kind)
    try:
        image = decode_file(data[: int(share * len(data))])
    except InputError:
        return
    assert np.array_equal(image, decode_file(data))
