"""Against tf2's documented behaviour, with SciPy for the arithmetic."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp
from world import moved

from uq_tta_ros import InputError
from uq_tta_ros.geometry.transforms import ExtrapolationError, NoTransformError, Transform, Transforms

SECOND, STILL = 10**9, (0, 0, 0, 1)


def tree(*moving, static=()):
    transforms = Transforms()
    for link in moving:
        transforms.add(Transform(*link))
    for link in static:
        transforms.add(Transform(*link), static=True)
    return transforms


def test_a_lookup_takes_the_sources_coordinates_to_the_targets():
    turn = Rotation.from_euler("z", 90, degrees=True).as_quat()
    transforms = tree(static=[("base", "left", 0, (0, 1, 0), turn), ("/base", "/top", 0, (0, 0, 2), STILL)])
    assert moved(transforms.lookup("base", "left", 5), np.array([3, 0, 0])) == pytest.approx([0, 4, 0])
    assert moved(transforms.lookup("left", "/top", 5), np.zeros(3)) == pytest.approx([-1, 0, 2])


@pytest.mark.parametrize("seed", range(5))
def test_it_interpolates_the_short_way_whatever_the_order_of_arrival(seed):
    turns = Rotation.random(2, seed)
    first, second = turns.as_quat()
    transforms = tree(("odom", "base", 5 * SECOND, (4, 0, 0), -second), ("odom", "base", SECOND, (0, 0, 0), first))
    pose = transforms.lookup("odom", "base", 2 * SECOND)
    np.testing.assert_allclose(pose[:3], np.column_stack([Slerp([1, 5], turns)(2).as_matrix(), [1, 0, 0]]), atol=1e-9)


def test_it_does_not_extrapolate_and_keeps_ten_seconds():
    transforms = tree(*(("odom", "base", step * SECOND, (step, 0, 0), STILL) for step in range(1, 21)))
    assert transforms.lookup("odom", "base", 10 * SECOND)[0, 3] == 10
    for stamp in (10 * SECOND - 1, 20 * SECOND + 1):
        with pytest.raises(ExtrapolationError):
            transforms.lookup("odom", "base", stamp)


def test_only_the_links_between_the_two_need_the_time():
    transforms = tree(("odom", "base", SECOND, (9, 0, 0), STILL), static=[("base", "camera", 0, (1, 0, 0), STILL)])
    assert transforms.lookup("base", "camera", 99 * SECOND)[0, 3] == 1


def test_a_new_parent_counts_from_its_own_time():
    links = ("a", "box", SECOND, (1, 0, 0), STILL), ("b", "box", 3 * SECOND, (5, 0, 0), STILL)
    assert tree(*links).lookup("a", "box", 2 * SECOND)[0, 3] == 1
    with pytest.raises(NoTransformError, match="does not connect"):
        tree(*links).lookup("a", "box", 3 * SECOND)


def test_loops_and_invalid_transforms_are_refused():
    with pytest.raises(NoTransformError, match="loop"):
        tree(static=[("a", "b", 0, (0, 0, 0), STILL), ("b", "a", 0, (0, 0, 0), STILL)]).lookup("c", "a", 0)
    for link in (
        ("a", "a", 0, (0, 0, 0), STILL),
        ("a", "b", 0, (np.nan, 0, 0), STILL),
        ("a", "b", 0, (0,) * 3, (0,) * 4),
    ):
        with pytest.raises(InputError):
            tree(link)
