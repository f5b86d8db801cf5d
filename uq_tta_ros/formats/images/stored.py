"""A frame as a file that any labelling tool opens."""

import cv2

from uq_tta_ros.formats.frames import Frame


def stored_picture(frame: Frame) -> tuple[tuple[str, ...], bytes]:
    """Its own JPEG where it has a plain one, else a PNG, with the suffixes that fit. The pixels are the same."""
    if jpeg := frame.jpeg():
        return (".jpg", ".jpeg"), jpeg.data
    return (".png",), cv2.imencode(".png", frame.decode())[1].tobytes()
