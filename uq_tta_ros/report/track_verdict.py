"""The figures of tracks, in words."""

from uq_tta_ros.checks import Json
from uq_tta_ros.report.verdict import Finding

_NARROW, _WIDE = 0.90, 0.985


def track_verdict(summary: Json) -> list[Finding]:
    figures, findings = summary["tracks"], [Finding("bad", problem) for problem in summary["problems"]]
    for group, part in figures["identity"].items():
        text = f"{group}: HOTA {part['hota']:.1f}, with {part['switches']} switches of identity"
        findings.append(Finding("plain", f"{text} and {part['matched']:.0%} of {part['labels']} labels matched."))
    for name, unit in (("position", "m"), ("velocity", "m/s")):
        if part := figures[name]:
            coverage = part["coverage"]
            tone, word = (
                ("bad", "too narrow")
                if coverage < _NARROW
                else ("unsure", "wide")
                if coverage > _WIDE
                else ("good", "about right")
            )
            text = f"The median error of {name} is {part['median_error']:.2f} {unit}, on the {part['matched']:.0%}"
            findings.append(
                Finding(
                    tone, f"{text} of labels that are matched. Its 95% region holds {coverage:.1%}, so it is {word}."
                )
            )
    if not figures["position"]:
        findings.append(Finding("unsure", "Positions are not scored, since the tracks or the labels have none."))
    if part := figures["across_cameras"]:
        text = f"Of {part['objects']} objects that two cameras saw, {part['one_identity']:.0%} kept one identity."
        if once := part["at_once"]:
            text += f" Of the {once['objects']} that two saw at once, {once['one_identity']:.0%} had one at that time."
        findings.append(Finding("plain", text))
    return findings
