"""Matches the class names that a user gives with a model's own."""

from uq_tta_ros.checks import suggest
from uq_tta_ros.errors import InputError
from uq_tta_ros.settings import ROAD_CLASSES, Settings

# COCO's classes as Darknet and Pascal VOC spell them, and so RT-DETR.
_SPELLINGS = {"motorbike": "motorcycle", "aeroplane": "airplane", "sofa": "couch", "tvmonitor": "tv"}
_SPELLINGS |= {"pottedplant": "potted plant", "diningtable": "dining table"}
ALIASES = _SPELLINGS | {
    "rider": "person",
    "pedestrian": "person",
    "bike": "bicycle",
    "motor": "motorcycle",
    "van": "car",
    "caravan": "car",
}


def common_name(name: str) -> str:
    """COCO's name for a class that others call differently."""
    return ALIASES.get(name.casefold(), name.casefold())


def choose_classes(given: tuple[str, ...], names: tuple[str, ...]) -> tuple[str, ...]:
    """What the setting `classes` means for a model with these names."""
    wanted = [name.casefold() for name in given]
    coco = 80 <= len(names) <= 91 and {*ROAD_CLASSES, "toothbrush"} <= {*map(common_name, names)}  # DETR has spare ones
    if wanted == ["auto"] and coco:
        return tuple(_own_spelling(name, names, "classes") for name in ROAD_CLASSES)
    if wanted in (["auto"], ["all"]):
        return tuple(dict.fromkeys(names))
    return tuple(dict.fromkeys(_own_spelling(name, names, "classes") for name in given))


def confusable_classes(settings: Settings, names: tuple[str, ...]) -> list[list[str]]:
    """Sorted, so that equal groups compare equal. The default groups apply as far as the model has their classes."""
    if not settings.resolved_method().merge_confusable:
        return []
    groups = settings.confusable
    if groups == Settings().confusable:
        known = {_SPELLINGS.get(name.casefold(), name.casefold()) for name in names}
        groups = tuple(tuple(name for name in group if name in known) for group in groups)
    spelt = (sorted(_own_spelling(name, names, "confusable") for name in group) for group in groups)
    return sorted(group for group in spelt if len(group) > 1)


def _own_spelling(name: str, names: tuple[str, ...], setting: str) -> str:
    matches = [name] if name in names else [own for own in names if own.casefold() == name.casefold()]
    matches = matches or [own for own in names if _SPELLINGS.get(own.casefold()) == name.casefold()]
    if not matches:
        raise InputError(f"{setting}: the model has no class {name!r}; {suggest(name, names)}")
    return matches[0]
