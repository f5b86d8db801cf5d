"""Frames from a video file, turned upright."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import av
import numpy as np

from uq_tta_ros.checks import check_frame_size, readable
from uq_tta_ros.errors import InputError, PartialInputError
from uq_tta_ros.formats.files import some_of
from uq_tta_ros.formats.frames import Frame, Source
from uq_tta_ros.formats.messages.images import png_message
from uq_tta_ros.formats.messages.types import CompressedImage, Header
from uq_tta_ros.formats.video_reel import Reel, ffmpeg_log

log = logging.getLogger(__name__)
# A playlist must not lead to the network. With `sortdts` an AVI is read by its index, so that damage shifts no number.
_OPTIONS = {"protocol_whitelist": "file", "fflags": "+sortdts"}


def video_source(path: Path) -> Source:
    with _opened(path) as reel:
        count, tracks = reel.stream.frames, sum(_is_film(one) for one in reel.container.streams.video)
        if tracks > 1:
            log.warning("%s has %d video tracks; all but track %d are left out", path, tracks, reel.stream.index)
    return Source(partial(_frames, path), count or None)


@contextmanager
def _opened(path: Path) -> Iterator[Reel]:
    refusal = f"{path} is not a readable image, video or bag"
    try:
        with ffmpeg_log() as lines:
            container = av.open(str(path.resolve()), options=_OPTIONS)
    except av.FFmpegError as error:
        raise InputError(f"{refusal}: {error.strerror}") from None
    with container:
        stream = next(filter(_is_film, container.streams.video), None)
        if stream is None:
            raise InputError(refusal)
        check_frame_size(stream.codec_context.width or 1, stream.codec_context.height or 1)
        yield Reel(container, stream, lines)


def _is_film(stream: av.VideoStream) -> bool:
    """Not a cover picture, nor a text file, which FFmpeg would play as a terminal."""
    cover = stream.disposition & av.stream.Disposition.attached_pic
    return bool(stream.codec_context) and not cover and stream.codec_context.name not in ("ansi", "bintext")


def _frames(path: Path) -> Iterator[Frame]:
    with _opened(path) as reel:
        stream, last, lost = reel.stream, 0, []
        for number, stamp, picture in reel:
            lost += [f"{last + 1} to {number - 1}"] if number > last + 1 else []
            last = number
            # Numbered as BDD100K numbers the frames of its videos.
            name = f"{readable(path.stem)}-{number:07}"
            yield Frame(name, partial(_upright, picture), partial(_message, picture), stamp, stamp, number=number - 1)
        faults = [f"has lost frames {some_of(lost)}"] if lost else []
        if reel.damaged or (reel.suspect and not lost) or reel.reached < stream.frames - 1:
            faults.append(f"breaks off after frame {last}" + (f" of {stream.frames}" if stream.frames else ""))
    if faults:
        raise PartialInputError(f"{path} is damaged: it {', and '.join(faults)}")


def _upright(picture: av.VideoFrame) -> np.ndarray:
    """As a player shows it. The display matrix takes x, y to a x + c y, b x + d y."""
    image, matrix = picture.to_ndarray(format="bgr24"), picture.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return image
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5]
    image, across, down = (image.swapaxes(0, 1), c, b) if abs(b) > abs(a) else (image, a, d)
    return np.ascontiguousarray(image[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1])


def _message(picture: av.VideoFrame, head: Header) -> CompressedImage:
    return png_message(_upright(picture), head)
