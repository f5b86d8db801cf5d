"""What the settings mean for one model, with every `auto` decided."""

from pathlib import Path

import torch

from uq_tta_ros.calibrations import NAMES, choose_calibration, users_file
from uq_tta_ros.calibrations.file import Binding
from uq_tta_ros.checks import Json
from uq_tta_ros.classes import choose_classes, confusable_classes
from uq_tta_ros.core.clustering import group_classes
from uq_tta_ros.core.fusion import Fusion
from uq_tta_ros.core.mask import Mask
from uq_tta_ros.core.views import Layout, lay_out
from uq_tta_ros.models import Model
from uq_tta_ros.runtimes import Runtime
from uq_tta_ros.settings import Settings, View


def check_files(settings: Settings) -> None:
    """So that a bad one is refused before the network loads."""
    if settings.calibration not in NAMES:
        users_file(settings.calibration)
    if settings.mask:
        Mask.read(Path(settings.mask).expanduser(), torch.device("cpu"))


class Plan:
    def __init__(self, settings: Settings, model: Model, runtime: Runtime) -> None:
        model.check_method(settings)
        self.settings, self._model, self._runtime = settings, model, runtime
        self.method, names = settings.resolved_method(), model.names
        self.classes = choose_classes(settings.classes, names)
        self.binding = Binding(
            weights_sha256=model.digest,
            method=self.method,
            size=settings.size or model.size,
            confusable=confusable_classes(settings, names),
        )
        self.calibration = choose_calibration(settings.calibration, settings.method, self.binding, model.redundant)
        self.calibration_name = self.calibration.name if self.calibration else ""
        groups = group_classes(names, self.binding.confusable).to(runtime.device)
        loaded = self.calibration.load(names, runtime.device) if self.calibration else None
        self.fusion = Fusion(self.method, names, groups, loaded)
        self.mask = Mask.read(Path(settings.mask).expanduser(), runtime.device) if settings.mask else None

    def layout(self, views: tuple[View, ...], width: int, height: int) -> Layout:
        focus = self.settings.focus_x, self.settings.focus_y
        return lay_out(views, width, height, self.binding.size, self._model.stride, focus)

    def describe(self) -> list[str]:
        """What is running, as lines for a log."""
        settings, file = self.settings, self.calibration
        state = "Not calibrated: scores and covariances carry no promise. 'uq-tta calibrate' fits them"
        if file:
            origin = f"Calibration {file.name}, fitted on {file.fitted_on}. Licence: {file.licence}"
            state = f"{origin}. It is borrowed from other weights or views. {state}" if file.borrowed else origin
        return [f"Method {settings.method} with {settings.model} on {self._runtime.description}", state]

    def resolved_settings(self) -> Json:
        """As a run saves them."""
        decided = {"classes": list(self.classes), "calibration": self.calibration_name or "none"}
        decided |= {"device": str(self._runtime.device), "runtime": self._runtime.description}
        facts = self.binding.model_dump(exclude={"method"}) | {"model_classes": list(self._model.names)}
        views = [view.model_dump(exclude_defaults=True) for view in self.method.views]
        return self.settings.model_dump(mode="json") | decided | facts | {"views": views}
