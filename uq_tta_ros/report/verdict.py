"""Says in plain words what a summary shows."""

from typing import NamedTuple

from uq_tta_ros.checks import Json
from uq_tta_ros.settings import BDD100K, GENERAL, SHIPPED_METHODS

LEAST_MATCHES = 100  # fewer say too little about a 95% region
LEAST_GROUP_MATCHES, LEAST_DETECTIONS = 200, 400
GOOD_COVERAGE, GOOD_ECE = (0.92, 0.98), 0.05


class Finding(NamedTuple):
    tone: str  # good, bad, unsure or plain
    text: str


def verdict(summary: Json) -> list[Finding]:
    frames = summary["frames"]
    findings = [Finding("bad", f"Incomplete: {problem}") for problem in summary.get("problems", [])[:3]]
    if fault := summary.get("label_fault"):
        findings.append(Finding("unsure", f"No verdict, since the labels do not seem to fit the frames: {fault}"))
    else:
        findings += _judged(summary)
    if frames["dropped"]:
        findings.append(Finding("bad", f"{frames['dropped']:,} frames were dropped; their objects count as missed."))
    if frames.get("blind"):
        causes = ", ".join(f"{count:,} {cause}" for cause, count in frames["blind_causes"].items())
        findings.append(
            Finding("bad", f"{frames['blind']:,} frames were blind ({causes}); their objects count as missed.")
        )
    if live := summary.get("live"):
        findings.append(
            Finding("plain", "Latency: median {median:.0f} ms, p99 {p99:.0f} ms.".format(**live["latency_ms"]))
        )
    unlabelled, unused = len(frames["without_labels"]), len(frames["labels_without_frames"])
    text = f"{frames['evaluated']:,} frames were scored. Frames without labels: {unlabelled:,}. "
    return [
        *findings,
        Finding("unsure" if unlabelled or unused else "plain", f"{text}Labels without frames: {unused:,}."),
    ]


def class_verdicts(summary: Json) -> list[Finding]:
    if summary.get("label_fault"):
        return []
    return [
        _class_verdict(name, part)
        for name, part in summary["by_class"].items()
        if part["objects"] or part["detections"]
    ]


def _class_verdict(name: str, part: Json) -> Finding:
    if not part["objects"]:
        return Finding("unsure", f"{name}: {part['detections']:,} detections and no labels, so it cannot be judged.")
    text, scores = f"{name}: found {part['recall']:.0%} of {part['objects']:,}.", _scores(part).tone
    words = {
        "good": "Scores are probabilities",
        "bad": "Scores are not probabilities",
        "unsure": "Too few to judge scores",
    }
    if part["matches"] < LEAST_MATCHES:
        return Finding("bad" if scores == "bad" else "unsure", f"{text} Too few to judge error bars. {words[scores]}.")
    low, high = GOOD_COVERAGE
    tone, bars = (
        ("bad", "too narrow")
        if part["coverage"] < low
        else ("unsure", "wide")
        if part["coverage"] > high
        else ("good", "right")
    )
    worst = next(one for one in ("bad", "unsure", "good") if one in (tone, scores))
    return Finding(worst, f"{text} Error bars are {bars} ({part['coverage']:.1%} inside). {words[scores]}.")


def _judged(summary: Json) -> list[Finding]:
    overall = summary["overall"]
    findings = [_error_bars(summary), _unlabelled_classes(summary) or _scores(overall)]
    if overall["recall"] is not None:
        text = f"It found {overall['recall']:.0%} of {overall['objects']:,} labelled objects"
        if overall["precision"] is not None:
            text += f", and {overall['precision']:.0%} of its detections were right (mAP {overall['map']:.1f})"
        findings.append(Finding("plain", f"{text}. The error bars say nothing about the objects that it missed."))
    return findings


def _unlabelled_classes(summary: Json) -> Finding | None:
    """A set that labels only people would otherwise have every car held against the scores."""
    lacking = {
        name: part["detections"]
        for name, part in summary["by_class"].items()
        if not part["objects"] and part["detections"]
    }
    if sum(lacking.values()) <= max(5, 0.05 * summary["overall"]["detections"]):
        return None
    return Finding(
        "unsure",
        f"No verdict on the scores: the labels hold no {' or '.join(lacking)}, so {sum(lacking.values()):,} detections "
        "count as wrong. If those were left unlabelled, name the other classes with --classes.",
    )


def _error_bars(summary: Json) -> Finding:
    overall, (low, high) = summary["overall"], GOOD_COVERAGE
    if overall["matches"] < LEAST_MATCHES:
        return Finding("unsure", f"{overall['matches']} right detections are too few to judge the error bars.")
    held = f"the 95% region held the true box for {overall['coverage']:.1%} of right detections"
    if overall["coverage"] < low:
        return Finding("bad", f"The error bars are too narrow: {held}. {_remedy(summary, GENERAL)}")
    weak = [
        f"{name} ({part['coverage']:.0%})"
        for key, parts in summary.items()
        if key.startswith("by_")
        for name, part in parts.items()
        if part["matches"] >= LEAST_GROUP_MATCHES and part["coverage"] < low
    ]
    if weak:
        return Finding(
            "bad",
            f"The error bars are too narrow for {', '.join(weak)}, though overall {held}. {_remedy(summary, GENERAL)}",
        )
    if overall["coverage"] > high:
        return Finding(
            "unsure", f"The error bars are safe, but wider than they need be: {held}. {_remedy(summary, BDD100K)}"
        )
    return Finding("good", f"The error bars can be trusted on this data: {held}.")


def _remedy(summary: Json, shipped: str) -> str:
    """`shipped` is the calibration that would move the error bars the right way."""
    settings = summary["settings"]
    own = "'uq-tta calibrate' fits them to this data, from 20 labelled frames"
    if settings.get("method") not in SHIPPED_METHODS or settings.get("calibration", "").startswith(shipped):
        return f"{own}."
    if shipped == BDD100K:
        return f"{own}. For a dashcam with boxes drawn as in BDD100K, try --calibration {BDD100K}."
    return f"{own}." if settings.get("calibration") == "none" else f"{own}. Or try --calibration {GENERAL}."


def _scores(overall: Json) -> Finding:
    count, ece = overall["detections"], overall["ece"] or 0
    gap = f"on average they are {100 * ece:.1f} points from the share of detections that were right"
    # Chance alone gives an ECE of about 1 / √count.
    if count and ece > max(GOOD_ECE, 2 / count**0.5):
        return Finding("bad", f"Do not read the scores as probabilities: {gap}. Unlabelled objects can cause that too.")
    if ece > GOOD_ECE or count < LEAST_DETECTIONS:
        return Finding("unsure", f"{count} detections are too few to judge the scores.")
    return Finding("good", f"The scores can be read as probabilities: {gap}.")
