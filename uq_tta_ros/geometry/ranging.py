"""Where each object's centre is, from one frame: by the camera alone, or by the points that lie on the object."""

from dataclasses import dataclass

import numpy as np

from uq_tta_ros.geometry.class_sizes import Bodies
from uq_tta_ros.geometry.outlines import Outlines, Viewpoint
from uq_tta_ros.geometry.surfaces import find_surfaces
from uq_tta_ros.geometry.transforms import moved
from uq_tta_ros.rows import Rows

ERRORS = ("scale", "depth", "across", "height")  # the first is the camera's, and the others are the body's
CUT_MORE, CUT_SIGMA = 0.2, 0.3  # how much of a box's height is beyond a border that cuts it
EDGE_SHARE = 0.6  # of the published σ of an edge. The rest is for conventions of drawing, which `spread` covers
LEAST_SIGMA, POINTS_SIGMA = 0.12, 0.005  # metres; and of the range, for sensors that are not quite aligned
GROUND_SIGMA = 0.1  # metres: kerbs, and a base frame that is not quite on the ground
NEAR_SIDE, NEAR_SIDE_SIGMA = 0.33, 0.15  # from the nearest corner to the centre, in lengths
FILL, INSET = 0.9, 0.2  # a body fills this share of its cuboid's depth, less these metres
SURFACE_SIGMA = 0.1  # in lengths, of the way from that skin to the centre
ACROSS_SIGMA = 0.15  # of the apparent width, between the middle of the box and the centre
_STEEP, _STEEP_SIGMA = 1.5, 0.4  # beyond this slope a box shows an object's length rather than its height
_FARTHEST, _MOST_SIGMA = 1000.0, 0.5  # metres; relative. The foot alone gives no range that is less sure than this


@dataclass(eq=False)
class Fixes(Rows):
    """N measured centres, in the tracking frame."""

    known: np.ndarray  # (N,) where this is false, the others mean nothing
    centres: np.ndarray  # (N, 3)
    errors: np.ndarray  # (N, 3, 4) what one σ of each of `ERRORS` adds to the centre
    sizes: np.ndarray  # (N, 3) height, width and length
    by_points: np.ndarray  # (N,)


def locate(outlines: Outlines, bodies: Bodies, view: Viewpoint, points: np.ndarray | None = None) -> Fixes:
    """`points` (3, P) are in the camera's optical frame."""
    foot, top = outlines.slopes.T + CUT_MORE * np.diff(outlines.slopes).T * (outlines.cut * [-1, 1]).T
    near, sigma, known = _by_camera(outlines, foot, top, bodies, view)
    by_points = np.zeros(len(near), bool)
    if points is not None:
        depths = np.where(bodies.sized, bodies.length, 0)
        surfaces = find_surfaces(points, outlines, view, near, np.where(known, sigma, np.inf), depths)
        by_points, near = surfaces.found, np.where(surfaces.found, surfaces.near, near)

    # A large one of its class is long and wide too. Where the class has no size, it is as deep as it is wide.
    seen, tall = 2 * np.tan(outlines.breadth / 2) * near, (top - foot) * near
    larger = np.where(outlines.cut.any(1), 1, np.clip(tall / bodies.height, 0.5, 2) ** np.minimum(2 * bodies.spread, 1))
    typical = np.array([bodies.height, bodies.width, bodies.length]) * larger
    height, width, length = sizes = np.where(bodies.sized, typical, [tall, seen, seen])
    unseen = np.abs(outlines.side_cut) * np.maximum((width + length) / 2 - seen, width / 4)  # beyond the border

    behind, depth_sigma = NEAR_SIDE * length, NEAR_SIDE_SIGMA * length
    if points is not None:
        # The mean of a convex body's visible side is half its mean chord before its centre.
        chord = width * length / np.clip(seen + unseen, width, np.hypot(width, length))
        behind = np.where(by_points, surfaces.mean - near + np.maximum(FILL * chord / 2 - INSET, 0), behind)
        depth_sigma = np.where(by_points, np.hypot(SURFACE_SIGMA * length, surfaces.sigma), depth_sigma)
    reach, rise = near + behind, (foot + top) / 2 * near
    aside = outlines.side_cut * unseen / 2
    centres = outlines.ahead * reach[:, None] + outlines.left * aside[:, None] + np.outer(rise, view.up)

    least = LEAST_SIGMA + POINTS_SIGMA * reach
    across = np.sqrt(
        least**2 + (outlines.side_sigma * reach) ** 2 + (ACROSS_SIGMA * np.maximum(seen, width)) ** 2 + aside**2
    )
    errors = [
        centres * (sigma * ~by_points * near / reach)[:, None],
        outlines.ahead * np.sqrt(least**2 + depth_sigma**2 + aside**2)[:, None],
        outlines.left * across[:, None],
        np.outer(np.hypot(*outlines.slope_sigmas.T) / 2 * near + height * (0.05 + 0.2 * outlines.cut.any(1)), view.up),
    ]
    return Fixes(
        known | by_points, moved(view.pose, centres), view.pose[:3, :3] @ np.stack(errors, 2), sizes.T, by_points
    )


def _by_camera(
    outlines: Outlines, foot: np.ndarray, top: np.ndarray, bodies: Bodies, view: Viewpoint
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The level distance to each near side, its relative σ, and whether it is known.

    The box's height and its foot each give the nearness, 1 / distance, in which their errors are nearly Gaussian.
    """
    span = np.maximum(top - foot, 1e-5)
    foot_variance, top_variance = (
        (EDGE_SHARE * outlines.slope_sigmas) ** 2 + (CUT_SIGMA * span[:, None] * outlines.cut) ** 2
    ).T
    height = bodies.height + np.maximum(-top, 0) * (bodies.width + bodies.length) / 4  # from above, the roof shows too
    nearness = span / height
    variance = (nearness * bodies.spread) ** 2 + (foot_variance + top_variance) / height**2

    if (steep := np.abs(foot + top) > 2 * _STEEP).any():
        rays = outlines.rays
        diagonal = np.linalg.norm(rays[:, :2] - rays[:, 2:], axis=(1, 2))
        level = np.maximum((_mean_direction(rays) * outlines.ahead).sum(1), 0.01)
        by_extent = diagonal / np.hypot(np.maximum(bodies.length, bodies.height), bodies.width) / level
        nearness, variance = (
            np.where(steep, by_extent, nearness),
            np.where(steep, (_STEEP_SIGMA * by_extent) ** 2, variance),
        )

    known = bodies.sized
    if view.height is not None:
        by_foot, stands = -foot / view.height, bodies.grounded & ~steep
        tilt = view.tilt_sigma * (1 + foot**2)
        its_variance = (foot_variance + tilt**2 + (GROUND_SIGMA * by_foot) ** 2) / view.height**2
        shared = foot_variance / (view.height * height)  # both rest on the foot's edge
        gap, gap_variance = by_foot - nearness, variance + its_variance - 2 * shared
        surprise = np.maximum(1, gap**2 / gap_variance / 2)  # as for a child, or someone on a balcony
        gain = np.clip((variance - shared) / gap_variance, 0, 1) * stands
        fused = (variance + gain**2 * gap_variance - 2 * gain * (variance - shared)) * np.where(stands, surprise, 1)
        nearness = np.where(known, np.maximum(nearness + gain * gap, nearness / 3), by_foot)
        variance = np.where(known, fused, its_variance)
        known = known | (stands & (by_foot * _MOST_SIGMA > np.sqrt(its_variance)))
    nearness = np.maximum(nearness, 1 / _FARTHEST)
    return 1 / nearness, np.minimum(np.sqrt(variance) / nearness, 1), known


def _mean_direction(rays: np.ndarray) -> np.ndarray:
    summed = rays.sum(1)
    return summed / np.linalg.norm(summed, axis=1, keepdims=True)
