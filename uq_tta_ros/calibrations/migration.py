"""Brings stored calibrations of an earlier format to today's."""

from uq_tta_ros.checks import Json

_RENAMED = {"box_iou": "spread_iou", "class_iou": "vote_iou"}
# Format 1 named a kind of fusion, which stood for these values.
_FUSION_KEYS = ("merge_confusable", "most_centres", "seen_by", "score_over", "lift_above", "widen")
_FUSIONS = {"paper": (False, 100, "spread", "voters", 0.25, False), "vote": (True, None, "voters", "views", 0, True)}
_STAGE_KEYS = ("classes", "own_classes", "features", "ranges", "score", "box", "gate")
_SLIVER_DOUBT = 0.15


def from_format_1(content: Json) -> Json:
    try:
        method = {_RENAMED.get(key, key): value for key, value in content["bound_to"]["method"].items()}
        method |= zip(_FUSION_KEYS, _FUSIONS[method.pop("fusion")])
        if method["selection"] == "nms":
            method |= {"selection": 0.25, "nms_each_pass": True}
    except (AttributeError, KeyError, TypeError):
        raise ValueError("it does not say which method it was fitted for") from None
    about = {key: value for key, value in content.items() if key not in _STAGE_KEYS}
    stage = {key: value for key, value in content.items() if key in _STAGE_KEYS}
    bound_to = content["bound_to"] | {"method": method}
    return about | {"format": 2, "bound_to": bound_to, "sliver_doubt": _SLIVER_DOUBT, "stages": [stage]}
