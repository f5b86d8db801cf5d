"""Tells a frame in which nothing could be seen from one in which nothing is there.

A small grey copy is split into fine, middle and coarse detail. Noise is nearly all fine, and a smear nearly all coarse,
while things in focus have all three. The constants were chosen on the fitting frames; docs/results.md has figures.
"""

import cv2
import numpy as np

_PIXELS, _TILE = 320 * 180, 10  # of the copy
_BLURS = 3, 7, 21  # each makes the next coarser band
_REACH = 25  # how far they spread an edge
_LEAST_SEEING = 0.2  # of the tiles. With nine tenths covered, the opening and its rim reach 0.17
# A dark road has few sharp things, but their light falls on more of the frame than an opening in a cover lets through.
_DARK, _LEAST_LIT, _LEAST_SEEING_AT_NIGHT = 25, 0.26, 0.06

# Powers, in squared levels. White noise has 0.1 of its fine power in the middle band, and 0.02 in the coarse one.
_FLOOR = 0.25  # JPEG's steps
_MIDDLE_OVER_NOISE, _COARSE_OVER_NOISE, _MIDDLE_OF_NOISE = 0.5, 0.15, 0.13
_MIDDLE_OVER_COARSE = 0.04


def why_blind(image: np.ndarray, hidden: np.ndarray | None = None) -> str:
    """black, white, noise, smeared or covered, or "" if the 8-bit frame shows enough. `hidden` parts do not count."""
    height, width = image.shape[:2]
    scale = min(0.5, (_PIXELS / (width * height)) ** 0.5) / _TILE  # neighbouring pixels share their noise
    columns, rows = max(1, round(width * scale)), max(1, round(height * scale))
    small = cv2.resize(image, (columns * _TILE, rows * _TILE))  # it samples, so a large frame costs no more
    grey: np.ndarray = (cv2.cvtColor(small, cv2.COLOR_BGR2GRAY) if small.ndim == 3 else small).astype(np.float32)

    def tiles(values: np.ndarray) -> np.ndarray:
        return cv2.resize(values, (columns, rows), interpolation=cv2.INTER_AREA)

    measures = [tiles(grey)]
    for side in _BLURS:
        blurred = cv2.blur(grey, (side, side))
        measures.append(tiles((grey - blurred) ** 2))
        grey = blurred
    counted = np.ones((rows, columns), bool)
    if hidden is not None:
        # The body's outline is sharp even when all else is black, so tiles on it and beside it are left out.
        near = tiles(cv2.dilate(cv2.resize(hidden, small.shape[1::-1]), np.ones((_REACH, _REACH))).astype(np.float32))
        counted = near == near.min()
    return _judge(*(measure[counted] for measure in measures))


def _judge(level: np.ndarray, fine: np.ndarray, middle: np.ndarray, coarse: np.ndarray) -> str:
    """From each tile's mean level and its power in each band."""
    usual_fine = float(np.median(fine))
    noise = np.minimum(fine, 2 * usual_fine)  # what a tile has beyond that is texture
    shaped = coarse > _COARSE_OVER_NOISE * noise + _FLOOR
    sharpness = middle - _MIDDLE_OVER_COARSE * coarse - _FLOOR
    seeing = (sharpness > _MIDDLE_OVER_NOISE * noise) | (shaped & (sharpness > _MIDDLE_OF_NOISE * fine))
    night = np.median(level) < _DARK and shaped.mean() >= _LEAST_LIT and seeing.mean() >= _LEAST_SEEING_AT_NIGHT
    if night or seeing.mean() >= _LEAST_SEEING:
        return ""

    # What follows only chooses the word.
    brightness, opening = level.mean(), (seeing & shaped & (sharpness > 2)).mean() > 0.01
    if usual_fine > (10 if 30 < brightness < 225 else 40) and shaped.mean() < 0.2:
        return "noise"
    if not opening and (shaped & (coarse > 0.5)).mean() > 0.05:
        return "smeared"
    if opening or 40 < brightness < 215:
        return "covered"
    return "black" if brightness < 128 else "white"
