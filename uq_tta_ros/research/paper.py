"""The paper's four experiments as data: what each compares, the figures that it printed, and what it claims."""

from typing import NamedTuple

from uq_tta_ros.settings import METHODS, PAPER_CENTRE_SCORE, Method, colour_views

METRICS = {"map": "mAP", "nll_cls": "NLL class", "nll_reg": "NLL box", "mue_cls": "MUE class", "mue_reg": "MUE box"}


class Table(NamedTuple):
    experiment: int
    file: str
    title: str
    rows: dict[str, tuple[Method, tuple[float, ...]]]  # with the paper's figures, in the order of `METRICS`


class Sweep(NamedTuple):
    experiment: int
    number: int  # of the paper's figure
    metric: str
    series: str
    axis: str
    points: dict[tuple[str | float, float], Method]  # by series and position on the axis


class Claim(NamedTuple):
    experiment: int
    text: str
    metric: str
    better: Method
    worse: Method


def _method(name: str = "paper", **changes: object) -> Method:
    return METHODS[name].model_copy(update={"centre_score": PAPER_CENTRE_SCORE, **changes})


def _with(*augmentations: str) -> Method:
    return _method(views=colour_views(*augmentations))


_IOUS = [round(0.05 + 0.1 * step, 2) for step in range(10)]
_SELECTIONS: dict[str | float, tuple[float, bool]] = {"nms": (PAPER_CENTRE_SCORE, True)}
_SELECTIONS |= {score: (score, False) for score in (0.1, 0.01, 0.001, 0.0001)}
_ONE = {
    (name, iou): _method(selection=score, nms_each_pass=nms, spread_iou=iou, vote_iou=iou)
    for name, (score, nms) in _SELECTIONS.items()
    for iou in _IOUS
}
_TWO: dict[tuple[str | float, float], Method] = {
    (vote_iou, spread_iou): _method(spread_iou=spread_iou, vote_iou=vote_iou)
    for vote_iou in (0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1.0)
    for spread_iou in _IOUS[:7]
}
SWEEPS = [
    Sweep(1, 3, "nll_reg", "selection", "IoU", _ONE),
    Sweep(
        1,
        4,
        "nll_reg",
        "selection",
        "IoU",
        {key: method for key, method in _ONE.items() if key[0] != "nms" and key[1] < 0.6},
    ),
    Sweep(1, 5, "nll_cls", "selection", "IoU", _ONE),
    Sweep(1, 6, "mue_reg", "selection", "IoU", _ONE),
    Sweep(1, 7, "mue_cls", "selection", "IoU", _ONE),
    Sweep(2, 8, "nll_reg", "class IoU", "box IoU", _TWO),
    Sweep(2, 9, "nll_cls", "class IoU", "box IoU", _TWO),
    Sweep(2, 10, "mue_cls", "class IoU", "box IoU", _TWO),
    Sweep(2, 11, "mue_reg", "class IoU", "box IoU", _TWO),
]

_TTA, _SINGLE = _method(), _method("single")
_REDUNDANCY, _DROPOUT = _method("output-redundancy"), _method("mc-dropout")
_TUNED_REDUNDANCY, _TUNED_DROPOUT = _method("output-redundancy-tuned"), _method("mc-dropout-tuned")
_TTA_ROW = _TTA, (17.0, 0.5493, 26.1155, 0.3537, 0.4753)
_PAIRS = {
    "Gamma + brightness": (_with("gamma", "brightness"), (16.9, 0.5576, 23.1218, 0.3575, 0.4756)),
    "Gamma + contrast": (_with("gamma", "contrast"), (16.9, 0.5520, 25.2416, 0.3605, 0.4726)),
    "Contrast + brightness": _TTA_ROW,
}
_ALONE = {
    "Gamma": (_with("gamma"), (16.7, 0.5646, 24.8237, 0.3625, 0.4730)),
    "Contrast": (_with("contrast"), (16.9, 0.5555, 30.0253, 0.3644, 0.4764)),
    "Brightness": (_with("brightness"), (16.9, 0.5601, 20.0892, 0.3601, 0.4761)),
    "Gaussian blur": (_with("blur"), (16.5, 0.5628, 22.1136, 0.3631, 0.4802)),
}
_AS_PUBLISHED = {
    "Deterministic": (_SINGLE, (16.2,)),
    "Output Redundancy": (_REDUNDANCY, (16.3, 0.6771, 8230.3852, 0.3690, 0.4889)),
    "MC Dropout": (_DROPOUT, (14.5, 0.5483, 29697.7105, 0.3543, 0.4784)),
    "Test-time augmentation": _TTA_ROW,
}
_TUNED = {
    "Deterministic": (_SINGLE, (16.2,)),
    "Output Redundancy, tuned": (_TUNED_REDUNDANCY, (16.3, 0.5734, 52.6753, 0.3665, 0.4780)),
    "MC Dropout, tuned": (_TUNED_DROPOUT, (14.3, 0.5413, 34.2484, 0.3620, 0.4706)),
    "Test-time augmentation": _TTA_ROW,
}
TABLES = [
    Table(3, "table-1", "Table I: pairs of augmentations", dict(_PAIRS)),
    Table(3, "table-2", "Table II: single augmentations", dict(_ALONE)),
    Table(4, "table-3", "Table III: the baselines as published", dict(_AS_PUBLISHED)),
    Table(4, "table-4", "Table IV: the baselines, tuned", dict(_TUNED)),
]

CLAIMS = [
    Claim(1, "IoU 0.15 beats 0.95 for the box", "nll_reg", _ONE[0.01, 0.15], _ONE[0.01, 0.95]),
    Claim(1, "IoU 0.95 beats 0.15 for the class", "nll_cls", _ONE[0.01, 0.95], _ONE[0.01, 0.15]),
    Claim(1, "Selecting by score 0.01 beats NMS", "nll_reg", _ONE[0.01, 0.15], _ONE["nms", 0.15]),
    Claim(1, "Selecting by score 0.01 beats 0.0001", "mue_reg", _ONE[0.01, 0.15], _ONE[0.0001, 0.15]),
    Claim(2, "Box IoU 0.15 beats 0.65", "nll_reg", _TTA, _TWO[1.0, 0.65]),
    Claim(2, "Box IoU 0.15 beats 0.05", "mue_reg", _TTA, _TWO[1.0, 0.05]),
    Claim(2, "Class IoU 1 beats 0.7", "nll_cls", _TTA, _TWO[0.7, 0.15]),
    Claim(2, "Class IoU 1 beats 0.7", "mue_cls", _TTA, _TWO[0.7, 0.15]),
    Claim(3, "Contrast beats blur", "map", _with("contrast"), _with("blur")),
    Claim(3, "Contrast + brightness beats contrast alone", "map", _TTA, _with("contrast")),
    Claim(3, "Contrast + brightness beats gamma + brightness", "map", _TTA, _with("gamma", "brightness")),
    Claim(4, "Augmentation beats one pass", "map", _TTA, _SINGLE),
    Claim(4, "Augmentation beats MC Dropout", "map", _TTA, _DROPOUT),
    Claim(4, "Augmentation beats tuned Output Redundancy", "nll_reg", _TTA, _TUNED_REDUNDANCY),
    Claim(4, "Augmentation beats tuned MC Dropout", "nll_reg", _TTA, _TUNED_DROPOUT),
    Claim(4, "Augmentation beats tuned Output Redundancy", "mue_cls", _TTA, _TUNED_REDUNDANCY),
    Claim(4, "Tuning helps Output Redundancy", "nll_reg", _TUNED_REDUNDANCY, _REDUNDANCY),
    Claim(4, "Tuning helps MC Dropout", "nll_reg", _TUNED_DROPOUT, _DROPOUT),
]


def methods_of(experiments: list[int]) -> list[Method]:
    """Each method that these experiments compare, once."""
    swept = [method for sweep in SWEEPS if sweep.experiment in experiments for method in sweep.points.values()]
    listed = [method for table in TABLES if table.experiment in experiments for method, _ in table.rows.values()]
    return list(dict.fromkeys(swept + listed))
