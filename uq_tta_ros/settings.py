"""Every option, declared once, and the methods as named presets."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

import yaml
from pydantic import BeforeValidator, Field, field_validator, model_validator

from uq_tta_ros.checks import Options, suggest

DEFAULT_MODEL = "yolov5s.pt"
ROAD_CLASSES = ("person", "bicycle", "car", "motorcycle", "bus", "truck")
PEOPLE = {"person", "pedestrian", "rider"}
FAINT = 0.05  # nothing fainter becomes a detection
MOST_VIEW_PIXELS = 2**27  # views × size²
PAPER_CENTRE_SCORE = 0.25  # the paper has no fainter centres


GivenSettings = Mapping[str, object]  # some of `Settings`, as a user gave them


class View(Options):
    """One augmented look at the frame. The defaults change nothing."""

    contrast: float = Field(1.0, ge=0, le=10, description="Contrast factor.")
    brightness: float = Field(1.0, ge=0, le=10, description="Brightness factor.")
    gamma: float = Field(1.0, gt=0, le=10, description="Gamma; below 1 lightens the shadows.")
    blur: float = Field(0.0, ge=0, le=10, description="Gaussian σ in source pixels, with a 15×15 kernel.")
    mirror: bool = Field(False, description="Swap left and right.")
    shift: int = Field(0, ge=-32, le=32, description="Move right and down by this many network pixels.")
    zoom: float = Field(1.0, ge=0.25, le=8, description="Scale; above 1 the view is a crop around the focus.")
    offset_x: float = Field(0.0, ge=-1, le=1, description="Move the crop right of the focus, in frame widths.")
    offset_y: float = Field(0.0, ge=-1, le=1, description="Move the crop below the focus, in frame heights.")


class Method(Options):
    """Which views to take, and how to fuse their boxes. The defaults fuse as the paper does."""

    views: tuple[View, ...] = (View(),)
    dropout: float = 0.0
    samples: int = 1  # passes for each view, each with its own dropout mask

    selection: float = 0.01  # boxes at or below this score play no part
    nms_each_pass: bool = False  # nor do those that NMS within their own pass suppresses
    merge_confusable: bool = False
    centre_score: float = FAINT
    centre_iou: float = 0.45
    most_centres: int | None = 100
    spread_iou: float = 0.15  # members this close to a centre give its covariance
    vote_iou: float = 1.0  # members this close vote on its box and class; at 1, the centre alone

    score_power: float = 0.0  # a member's vote weighs score ** score_power × zoom ** zoom_power
    zoom_power: float = 0.0
    seen_by: Literal["spread", "voters"] = "spread"  # a view saw the object if it gave one of these members
    score_over: Literal["voters", "views"] = "voters"  # the score is a mean over these
    lift_above: float = PAPER_CENTRE_SCORE  # members cannot raise the score of a centre as faint as this
    widen: bool = False  # add to the covariance what a cluster's spread cannot show


AUGMENTATIONS = {"contrast": (0.3, 2.0), "brightness": (0.3, 2.0), "gamma": (0.4, 2.0), "blur": (0.1, 3.0)}


def colour_views(*names: str) -> tuple[View, ...]:
    """The paper's ten views: an even grid over each named augmentation's range."""
    count = 10 // len(names)
    return tuple(
        View.of({name: round(low + (high - low) * step / (count - 1), 6)})
        for name in names
        for low, high in [AUGMENTATIONS[name]]
        for step in range(count)
    )


def voting(*views: View) -> Method:
    """The constants and the views below come from scripts/search.py."""
    return Method(
        views=views,
        merge_confusable=True,
        most_centres=None,
        spread_iou=0.3,
        vote_iou=0.7,
        score_power=1,
        zoom_power=1,
        seen_by="voters",
        score_over="views",
        lift_above=0,
        widen=True,
    )


_SIDES = View(zoom=1.5, offset_x=-0.17), View(zoom=1.5, offset_x=0.17, mirror=True)
METHODS = {
    "fast": voting(View(), View(zoom=2, mirror=True)),
    "balanced": voting(View(), *_SIDES, View(zoom=2.5, mirror=True)),
    "accurate": voting(
        View(),
        View(zoom=0.75, mirror=True),
        *_SIDES,
        View(zoom=2, offset_x=-0.2, mirror=True),
        View(zoom=2, offset_x=0.2, mirror=True),
        View(zoom=3),
        View(zoom=4),
    ),
    "paper": Method(views=colour_views("contrast", "brightness")),
    "single": Method(),
    "output-redundancy": Method(selection=0.0, spread_iou=0.95, vote_iou=0.95),
    "output-redundancy-tuned": Method(),
    "mc-dropout": Method(
        selection=PAPER_CENTRE_SCORE, nms_each_pass=True, spread_iou=0.95, vote_iou=0.95, dropout=0.1, samples=10
    ),
    "mc-dropout-tuned": Method(dropout=0.1, samples=10),
}
GENERAL, BDD100K = "general", "bdd100k"  # the shipped calibrations
SHIPPED_METHODS = ("fast", "balanced", "accurate")  # and the methods that have them
NEED_REDUNDANCY = ("output-redundancy", "output-redundancy-tuned")  # they mean nothing with one box for each object


def _split(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _groups(value: object) -> object:
    if value in ("none", ["none"]):
        return []
    value = _split(value)
    if not isinstance(value, list | tuple):
        return value
    return [_split(group.replace("+", ",")) if isinstance(group, str) else group for group in value]


def _read_views(value: object) -> object:
    if not isinstance(value, str | Path):
        return value
    if value == "":
        return ()
    try:
        views = yaml.safe_load(Path(value).expanduser().read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise ValueError(f"cannot read {value}: {' '.join(str(error).split())}") from None
    if not isinstance(views, list) or not views:
        raise ValueError(f"{value} must hold a list of views, such as '- {{zoom: 2, mirror: true}}'")
    return views


Text = Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, Path) else value)]
Texts = Annotated[tuple[str, ...], BeforeValidator(_split)]


class Settings(Options):
    """The detector's settings. Defaults are written as a flag or a ROS parameter would give them."""

    method: str = Field("balanced", description=f"One of {', '.join(METHODS)}.")
    model: Text = Field(
        DEFAULT_MODEL,
        min_length=1,
        description="A YOLO checkpoint or ONNX file (a path, or a name in $UQ_TTA_MODELS), or a Hugging Face name.",
    )
    device: str = Field("auto", description="auto, cpu, cuda or cuda:N. auto takes a GPU if there is one.")
    min_score: float = Field(0.25, ge=0, le=1, description="Publish detections whose score is above this.")
    classes: Texts = Field(
        "auto",
        validate_default=True,
        min_length=1,
        description="Class names with commas between, or all. auto is the six road classes for COCO weights, else all.",
    )
    calibration: Text = Field(
        "auto",
        min_length=1,
        description="general, bdd100k, a file, or none. auto takes general wherever that is better than none.",
    )
    mask: Text = Field("", description="A picture that is black where frames show the robot's own body, else white.")
    blind_check: bool = Field(True, description="Report a frame in which nothing could be seen as blind, not as empty.")
    focus_x: float = Field(0.5, ge=0, le=1, description="Where zoomed views look: 0 is the left edge, 1 the right.")
    focus_y: float = Field(0.5, ge=0, le=1, description="Where zoomed views look: 0 is the top edge, 1 the bottom.")
    views: Annotated[tuple[View, ...], BeforeValidator(_read_views)] = Field(
        "", validate_default=True, max_length=64, description="A YAML file of views to take in place of the method's."
    )
    confusable: Annotated[tuple[tuple[str, ...], ...], BeforeValidator(_groups)] = Field(
        "car+truck+bus,bicycle+motorcycle",
        validate_default=True,
        description="Groups of classes that fast, balanced and accurate fuse into one detection, or none.",
    )
    size: int = Field(0, ge=0, le=4096, description="Long side of a view in pixels. 0 takes the model's own.")
    runtime: Literal["auto", "eager", "openvino", "cuda-graph"] = Field(
        "auto",
        description="auto, eager, openvino or cuda-graph. auto takes the fastest that runs and agrees with eager.",
    )
    precision: Literal["auto", "full", "half", "int8"] = Field(
        "auto",
        description="auto, full, half or int8. auto takes the fastest that suits the method, the chip and the weights.",
    )
    ranges: Text = Field("", description="A file from 'uq-tta quantise', which lets other weights run in int8.")

    @field_validator("method")
    @classmethod
    def _known_method(cls, name: str) -> str:
        if name not in METHODS:
            raise ValueError(f"unknown method {name!r}; {suggest(name, METHODS)}")
        return name

    @field_validator("device")
    @classmethod
    def _known_device(cls, name: str) -> str:
        if name not in ("auto", "cpu", "cuda") and not (name.startswith("cuda:") and name[5:].isdecimal()):
            raise ValueError(f"unknown device {name!r}; choose from auto, cpu, cuda, cuda:N")
        return name

    @field_validator("size")
    @classmethod
    def _usable_size(cls, size: int) -> int:
        if 0 < size < 64:
            raise ValueError(f"{size} pixels is too small; the least is 64")
        return size

    @field_validator("confusable")
    @classmethod
    def _separate_groups(cls, groups: tuple[tuple[str, ...], ...]) -> tuple[tuple[str, ...], ...]:
        names = [name.casefold() for group in groups for name in group]
        if len(set(names)) < len(names):
            raise ValueError("a class may be in only one group")
        for group in ({name.casefold() for name in group} for group in groups):
            if len(group) < 2:
                raise ValueError("a group needs two classes or more, joined by +, as in car+truck")
            if group & PEOPLE and group & set(ROAD_CLASSES) - PEOPLE:
                raise ValueError("a person is never merged with a vehicle")
        return groups

    @model_validator(mode="after")
    def _bearable(self) -> "Settings":
        if (count := len(self.resolved_method().views)) * self.size**2 > MOST_VIEW_PIXELS:
            most = MOST_VIEW_PIXELS // self.size**2
            raise ValueError(
                f"{count} views at size {self.size} need too much memory; the limit at that size is {most}"
            )
        return self

    def needs_reload(self, other: "Settings") -> list[str]:
        """The settings that differ from the other's, and that a loaded network cannot follow."""
        loading = ("model", "device", "runtime", "precision", "ranges")
        return [name for name in loading if getattr(self, name) != getattr(other, name)]

    def resolved_method(self) -> Method:
        method = METHODS[self.method]
        return method.model_copy(update={"views": self.views}) if self.views else method


LensSetting = Literal["auto", "raw", "rectified"]


class NodeSettings(Options):
    """What only the node needs."""

    cameras: Texts = Field(
        "",
        validate_default=True,
        max_length=64,
        description="Image topics with commas between, in place of image. Each gets its own outputs.",
    )
    masks: Texts = Field(
        "",
        validate_default=True,
        description="A mask for each of the cameras, in their order, with none for a camera that needs none.",
    )
    transport: Literal["auto", "raw", "compressed"] = Field(
        "auto", description="raw reads image, and compressed reads image/compressed. auto takes what is published."
    )
    lens: LensSetting = Field(
        "auto",
        description="Whether the images are raw or rectified. auto looks in the topic's name for a word like 'rect'.",
    )
    autostart: bool = Field(True, description="Configure and activate at start, without a lifecycle manager.")
    marker_distance: float = Field(
        2.0, ge=0.01, le=1000, description="How far in front of the camera the markers are drawn, in metres."
    )

    @model_validator(mode="after")
    def _a_mask_each(self) -> "NodeSettings":
        if self.masks and len(self.masks) != len(self.cameras):
            raise ValueError(f"masks: there are {len(self.masks)}, for {len(self.cameras)} cameras")
        return self
