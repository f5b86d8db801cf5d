"""Where each object's centre is, from one frame: by the camera alone, or by the points that lie on the object."""

import numpy as np

from uq_tta_ros.geometry.class_sizes import Bodies
from uq_tta_ros.geometry.fixes import Fixes
from uq_tta_ros.geometry.outlines import Outlines, Viewpoint
from uq_tta_ros.geometry.surfaces import find_surfaces

CUT_MORE = 0.2  # how much of a box's height is beyond a border that cuts it
CUT_SIGMA = 0.22  # of that; and of what a nearer box hides
EDGE_SHARE = 0.5  # of the published σ of an edge. The rest is for conventions of drawing, which `spread` covers
LEAST_SIGMA, POINTS_SIGMA = 0.12, 0.003  # metres; and of the range, for sensors that are not quite aligned
GROUND_SIGMA = 0.07  # metres: kerbs, and a base frame that is not quite on the ground
SHARED_TILT = 0.7  # of the variance of pitch and slope: what is the same for all objects in a frame
FILL, INSET = 0.95, 0.2  # a body fills this share of its cuboid's depth, and each side is these metres further in
BOX_FILL = 0.75  # the same as a box shows it, whose top is further back than its foot
DEPTH_SIGMA = 0.08  # in lengths, of the way from the near side to the centre
LENGTH_SPREAD = 1.4  # the lengths of a class vary this much more than its heights
ACROSS_SIGMA = 0.11  # of the apparent width, between the middle of the box and the centre
NARROW = 1.25  # a cuboid looks this much wider than the box of the rounded body in it
STRAY = 0.03  # the odds that even the clearest surface in a box is not the object's
_STEEP, _STEEP_SIGMA = 1.5, 0.4  # beyond this slope a box shows an object's length rather than its height
_FARTHEST, _MOST_SIGMA = 1000.0, 0.5  # metres; relative. The foot alone gives no range that is less sure than this


def locate(outlines: Outlines, bodies: Bodies, view: Viewpoint, points: np.ndarray | None = None) -> Fixes:
    """`points` (3, P) are in the camera's optical frame."""
    (foot, top), (foot_cut, top_cut) = outlines.slopes, outlines.cut
    more, cut = CUT_MORE * (top - foot), foot_cut | top_cut
    foot, top = foot - more * foot_cut, top + more * top_cut
    guessed, sigma, known = _by_camera(outlines, foot, top, bodies, view)
    near, surfaces = guessed, None
    if points is not None:
        lengths = bodies.length * bodies.sized
        surfaces = find_surfaces(points, outlines, guessed, np.where(known, sigma, np.inf), lengths)
        by_points = surfaces.odds[0] > 1
        near = np.where(by_points, surfaces.near[0], guessed)

    # A large one of its class is long and wide too. Where the class has no size, it is as deep as it is wide.
    seen, tall = 2 * np.tan(outlines.breadth / 2) * near, (top - foot) * near
    larger = (tall / bodies.height).clip(0.5, 2) ** (np.minimum(2 * bodies.spread, 1) * ~cut)
    height, width, length = sizes = np.where(bodies.sized, np.array(bodies[:3]) * larger, [tall, seen, seen])
    unseen = np.abs(outlines.side_cut) * np.maximum((width + length) / 2 - seen, width / 4)  # beyond the border
    behind, aside = _half_depth(width, length, NARROW * seen + unseen), outlines.side_cut * unseen / 2

    reaches, variances = (guessed + BOX_FILL * behind)[None], (sigma * guessed)[None] ** 2
    chances, hidden = np.ones(reaches.shape), np.zeros(len(near))
    if surfaces:
        reaches = np.vstack([reaches, surfaces.near + np.maximum(FILL * behind - INSET, 0)])
        variances, hidden = np.vstack([variances, np.zeros_like(surfaces.near)]), surfaces.hidden
        chances = np.vstack([known * (1 + STRAY * surfaces.odds.sum(0)) + 1e-9, surfaces.odds])
        chances, known = chances / chances.sum(0), known | by_points

    reach = near + behind
    least = (LEAST_SIGMA + POINTS_SIGMA * reach) ** 2 + aside**2
    sigmas = [
        np.sqrt(least + (DEPTH_SIGMA * length) ** 2 + (LENGTH_SPREAD * bodies.spread * behind) ** 2),
        np.sqrt(least + (outlines.side_sigma * reach) ** 2 + (ACROSS_SIGMA * np.maximum(seen, width)) ** 2),
        np.hypot(*outlines.slope_sigmas) / 2 * near + height * (0.05 + 0.2 * cut),
    ]
    axes = view.pose[:3, :3] @ outlines.axes
    origins, rays = view.pose[:3, 3:] + axes[1] * aside, axes[0] + axes[2] * ((foot + top) / 2 * near / reach)
    return Fixes(known, origins, rays, axes, np.array(sigmas), reaches, variances, chances, hidden, sizes)


def _half_depth(width: np.ndarray, length: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """From the nearest corner to the centre, for a rectangle that is turned so far that it looks that wide."""
    diagonal = np.hypot(width, length)
    turn = np.arcsin(np.minimum(np.maximum(seen, width) / diagonal, 1)) - np.arcsin(width / diagonal)
    return (length * np.cos(turn) + width * np.sin(turn)) / 2


def _by_camera(
    outlines: Outlines, foot: np.ndarray, top: np.ndarray, bodies: Bodies, view: Viewpoint
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The level distance to each near side, its relative σ, and whether it is known.

    The box's height and its foot each give the nearness, 1 / distance, in which their errors are nearly Gaussian.
    """
    span = np.maximum(top - foot, 1e-5)
    foot_variance, top_variance = (EDGE_SHARE * outlines.slope_sigmas) ** 2 + (CUT_SIGMA * span) ** 2 * outlines.hidden
    height = bodies.height + np.maximum(-top, 0) * (bodies.width + bodies.length) / 4  # from above, the roof shows too
    nearness = span / height
    variance = (nearness * bodies.spread) ** 2 + (foot_variance + top_variance) / height**2

    if (steep := np.abs(foot + top) > 2 * _STEEP).any():
        rays = outlines.rays
        diagonal = np.linalg.norm(rays[:, :2] - rays[:, 2:], axis=(0, 1))
        level = np.maximum((_mean_direction(rays) * outlines.axes[0]).sum(0), 0.01)
        by_extent = diagonal / np.hypot(np.maximum(bodies.length, bodies.height), bodies.width) / level
        nearness, variance = (
            np.where(steep, by_extent, nearness),
            np.where(steep, (_STEEP_SIGMA * by_extent) ** 2, variance),
        )

    known = bodies.sized
    if view.height is not None:
        by_foot, stands = -foot / view.height, bodies.grounded & ~steep
        tilt = (view.tilt_sigma / view.height) ** 2
        its_variance = (foot_variance + (GROUND_SIGMA * by_foot) ** 2) / view.height**2
        its_variance += (1 - SHARED_TILT) * tilt * (1 + foot**2) ** 2
        shared = foot_variance / (view.height * height)  # both rest on the foot's edge
        gap, gap_variance = by_foot - nearness, variance + its_variance - 2 * shared
        # Such as a child, or someone on a balcony. It is judged first, or a group of them would pass for a slope.
        surprise = np.maximum(1, gap**2 / (gap_variance + SHARED_TILT * tilt) / 2)
        shift, doubt = _told_by_others(gap, gap_variance, stands & known, SHARED_TILT * tilt)
        by_foot, gap = by_foot - shift, gap - shift
        its_variance, gap_variance, own = its_variance + doubt, gap_variance + doubt, variance - shared
        gain = (own / gap_variance).clip(0, 1) * stands
        fused = (variance + gain * (gain * gap_variance - 2 * own)) * surprise**stands
        nearness = np.where(known, np.maximum(nearness + gain * gap, nearness / 3), by_foot)
        variance = np.where(known, fused, its_variance)
        known = known | (stands & (by_foot * _MOST_SIGMA > np.sqrt(its_variance)))
    nearness = np.maximum(nearness, 1 / _FARTHEST)
    return 1 / nearness, np.minimum(np.sqrt(variance) / nearness, 1), known


def _told_by_others(
    gaps: np.ndarray, variances: np.ndarray, usable: np.ndarray, prior: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each object, the error that all share as the other objects' gaps show it, and its variance."""
    weights = usable / (variances + gaps**2 / 9)  # an odd one has little say
    doubt, votes = 1 / (1 / prior + weights.sum() - weights), weights * gaps
    return (votes.sum() - votes) * doubt, doubt


def _mean_direction(rays: np.ndarray) -> np.ndarray:
    summed = rays.sum(1)
    return summed / np.linalg.norm(summed, axis=0)
