"""`uq-tta calibrate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from uq_tta_ros.cli.options import Input, Labels, Names, Overwrite, Topic, protect, with_settings

_SHOWN = {"map": "mAP", "recall_at_p90": "Recall at P90", "nll": "Box NLL", "coverage": "Coverage", "ece": "ECE"}


@with_settings("calibration", "min_score")
def calibrate(
    settings: dict[str, Any],
    path: Input,
    labels: Labels,
    out: Annotated[Path, typer.Option(help="The calibration file to write, FILE.json.")],
    fitted_on: Annotated[str | None, typer.Option(help="What the data is, for the file and the node's log.")] = None,
    licence: Annotated[str, typer.Option(help="The data's licence.")] = "not stated",
    topic: Topic = None,
    names: Names = None,
    overwrite: Overwrite = False,
) -> None:
    """Fit a calibration for this model and method to labelled frames."""
    import rich
    from rich.table import Table

    from uq_tta_ros.cli.running import progress, start_detector
    from uq_tta_ros.core.calibration_file import CalibrationFile
    from uq_tta_ros.evaluation.bootstrap import Bootstrap, Figure
    from uq_tta_ros.evaluation.fitting import Fitter
    from uq_tta_ros.evaluation.labels import read_labels
    from uq_tta_ros.evaluation.metrics import measure
    from uq_tta_ros.evaluation.pairing import Pairing, group_frames
    from uq_tta_ros.evaluation.truth import ClassMap
    from uq_tta_ros.runtimes import beside
    from uq_tta_ros.sources import open_source

    protect(overwrite, out, inputs=(labels,))
    out.parent.mkdir(parents=True, exist_ok=True)
    with open_source(path, topic, names) as source:
        detector = start_detector(settings | {"calibration": "none"})
        pairing = Pairing(read_labels(labels, detector.model.names))
        labelled = pairing.find_all([frame.name for frame in source])
        fitter = Fitter(detector.fusion, ClassMap(detector.classes, pairing.labels), list(labelled.values()))
        used = []
        for frame, image in progress(source.images(lambda frame: frame.name in labelled), len(labelled), "Detecting"):
            with beside(detector.runtime):
                fitter.add(detector.candidates(image), labelled[frame.name])
            used.append(labelled[frame.name])
    print(f"Frames without labels: {len(pairing.unlabelled)}. Labels without frames: {len(pairing.unused)}.")
    groups = group_frames(used)
    fit = fitter.fit(groups)
    about = {"name": out.stem, "fitted_on": fitted_on or f"{len(used)} frames of {path.resolve().name}"}
    file = CalibrationFile.store(
        fit.calibration, detector.model.names, bound_to=detector.binding, licence=licence, **about
    )
    out.write_text(file.text(), encoding="utf-8")

    before, after = (Bootstrap(groups).draws(measure, matches) for matches in (fit.before, fit.held_out))
    table = Table("", "Before", "After", title=f"On held-out groups: {len(used)} frames in {groups.max() + 1} groups")
    for key, title in _SHOWN.items():
        table.add_row(
            title, *(Figure.of(draws[key]).text(2 if key in ("map", "nll") else 3) for draws in (before, after))
        )
    rich.print(table)
    print(f"Wrote {out}, for {', '.join(file.classes)}. Use it with --calibration {out}")
    source.raise_problems()
