"""The tracker's settings, for the node and for `uq-tta track`."""

from typing import Annotated, NamedTuple

from pydantic import BeforeValidator, Field

from uq_tta_ros.checks import Options, suggest
from uq_tta_ros.classes import common_name
from uq_tta_ros.errors import InputError
from uq_tta_ros.settings import LensSetting, NodeSettings, Texts

_EXAMPLE = "cone=0.7x0.3x0.3"


class Size(NamedTuple):
    """In metres."""

    height: float
    width: float
    length: float
    spread: float = 0.15  # σ of the log of the height, among the class's objects


def _sizes(given: object) -> object:
    if not isinstance(given, str | list | tuple):
        return given
    sizes = {}
    for entry in filter(str.strip, map(str, given.split(",") if isinstance(given, str) else given)):
        name, _, numbers = entry.rpartition("=")
        try:
            size = Size(*map(float, numbers.lower().replace("×", "x").split("x")))
        except (TypeError, ValueError):
            raise ValueError(f"{entry.strip()!r} is not a class's height, width and length, as in {_EXAMPLE}") from None
        if not (name.strip() and all(0.001 <= side <= 100 for side in size[:3]) and 0 < size.spread <= 1):
            raise ValueError(f"{entry.strip()!r} needs a name, sides from 0.001 to 100 metres, and a spread up to 1")
        sizes[name.strip()] = size._replace(width=min(size[1:3]), length=max(size[1:3]))
    return sizes


class TrackSettings(Options):
    fixed_frame: str = Field("odom", min_length=1, description="The fixed frame to track in, where TF has it.")
    ground_frame: str = Field(
        "auto", description="A frame of the robot whose z = 0 is the ground. auto tries base_footprint, then base_link."
    )
    camera_height: float = Field(0.0, ge=0, le=1000, description="Above the ground, in metres. 0 takes it from TF.")
    camera_pitch: float = Field(
        0.0, ge=-1.5708, le=1.5708, description="How far the camera looks down, in radians, where TF does not say."
    )
    sizes: Annotated[dict[str, Size], BeforeValidator(_sizes)] = Field(
        "",
        validate_default=True,
        description=f"Typical height, width and length in metres, as in {_EXAMPLE}, with commas between classes.",
    )
    min_track_score: float = Field(
        0.89, ge=0, le=0.99, description="A track is confirmed once its score has been above this."
    )
    lens: LensSetting = Field("auto", description=NodeSettings.model_fields["lens"].description)

    def check_classes(self, names: tuple[str, ...]) -> None:
        for name in self.sizes:
            if not any(name.casefold() in (own.casefold(), common_name(own)) for own in names):
                raise InputError(f"sizes: the model has no class {name!r}; {suggest(name, names)}")


class TrackerNodeSettings(TrackSettings):
    detector: str = Field("uq_tta_detector", min_length=1, description="The name of the detector's node.")
    cameras: Texts = Field(
        "",
        validate_default=True,
        max_length=64,
        description="The detector's own cameras. With none, it is the one camera on image.",
    )
    points: Texts = Field(
        "points",
        validate_default=True,
        description="Topics of PointCloud2 or aligned depth images, with commas between, or none.",
    )
