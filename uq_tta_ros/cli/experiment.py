"""`uq-tta experiment`."""

import hashlib
import json
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer

from uq_tta_ros.cli.options import Input, Labels, Names, Topic, with_settings
from uq_tta_ros.errors import InputError


class Which(str, Enum):
    selection = "1"
    thresholds = "2"
    augmentations = "3"
    baselines = "4"
    all = "all"


@with_settings("method", "views", "calibration", "confusable", "focus_x", "focus_y", "min_score")
def experiment(
    settings: dict[str, Any],
    which: Annotated[Which, typer.Argument(help="1 selection, 2 thresholds, 3 augmentations, 4 baselines, or all.")],
    path: Input,
    labels: Labels,
    out: Annotated[Path, typer.Option(help="A folder for the results. The same command resumes in it.")],
    topic: Topic = None,
    names: Names = None,
) -> None:
    """Repeat the paper's experiments, and make its tables and figures."""
    from uq_tta_ros.cli.running import progress, start_detector
    from uq_tta_ros.evaluation.experiment import Experiment
    from uq_tta_ros.evaluation.experiment_report import write_experiments
    from uq_tta_ros.evaluation.labels import read_labels
    from uq_tta_ros.evaluation.pairing import Pairing, group_frames
    from uq_tta_ros.evaluation.paper import methods_of
    from uq_tta_ros.evaluation.truth import ClassMap
    from uq_tta_ros.sources import open_source

    numbers = [1, 2, 3, 4] if which is Which.all else [int(which.value)]
    with open_source(path, topic, names) as source:
        detector = start_detector(settings | {"method": "paper"})
        for baseline in ("output-redundancy", "mc-dropout") if 4 in numbers else ():
            detector.changed(method=baseline)  # refuses a model that cannot run it
        pairing = Pairing(read_labels(labels, detector.model.names))
        labelled = pairing.find_all([frame.name for frame in source])
        digest = hashlib.sha256()
        for one in pairing.labels:
            digest.update(repr((one.name, one.categories, one.boxes.tolist(), one.crowd.tolist())).encode())
        resolved = detector.resolved_settings()
        about = {"experiments": numbers, "input": str(path.resolve()), "topic": topic, "labels": digest.hexdigest()}
        _claim_folder(out, resolved | about)

        run = Experiment(detector, methods_of(numbers), ClassMap(detector.classes, pairing.labels), out / "records")
        left = {name for name in labelled if not run.is_done(name)}
        for frame, image in progress(source.images(lambda frame: frame.name in left), len(left), "Sweeping"):
            run.run(frame.name, image, labelled[frame.name])
    if done := [name for name in labelled if run.is_done(name)]:
        counts = {"frames": len(done), "unlabelled": len(pairing.unlabelled), "unused": len(pairing.unused)}
        groups = group_frames([labelled[name] for name in done])
        write_experiments(
            out, numbers, run.results(done), groups, counts | {"settings": resolved, "problems": source.problems}
        )
        print("{frames} frames. Frames without labels: {unlabelled}. Labels without frames: {unused}.".format(**counts))
        print(f"See {out / 'experiments.html'}")
    source.raise_problems()


def _claim_folder(out: Path, identity: dict[str, Any]) -> None:
    """A folder is either new, or holds an earlier start of this very run."""
    file = out / "settings.json"
    if file.exists():
        earlier = json.loads(file.read_bytes())
        if changed := [key for key, value in identity.items() if earlier.get(key) != value]:
            raise InputError(f"{out} holds a run that differs in {', '.join(changed)}; choose another --out")
    elif out.exists() and any(out.iterdir()):
        raise InputError(f"{out} holds other files; choose another --out")
    else:
        out.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(identity, indent=1), encoding="utf-8")
