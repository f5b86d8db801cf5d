"""The parameters of the two nodes, made from their settings. One file may hold those of both."""

import difflib
from collections.abc import Collection
from itertools import pairwise
from pathlib import Path

import yaml
from pydantic.fields import FieldInfo
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node

from uq_tta_ros.checks import Json
from uq_tta_ros.errors import InputError
from uq_tta_ros.settings import NodeSettings, Settings
from uq_tta_ros.track_settings import TrackerNodeSettings

FIELDS = Settings.model_fields | NodeSettings.model_fields
_AT_START = ("autostart", "cameras")
_ROS_OWN = ("qos_overrides.", "use_sim_time", "start_type_description_service")


def overrides(node: Node) -> dict[str, object]:
    """What the command line and parameter files gave, declared or not. rclpy has no public way to ask."""
    return {name: parameter.value for name, parameter in node._parameter_overrides.items()}


def check(values: dict[str, object]) -> tuple[Settings, NodeSettings]:
    def part(fields: dict[str, FieldInfo]) -> dict[str, object]:
        return {name: value for name, value in values.items() if name in fields}

    settings, options = Settings.of(part(Settings.model_fields)), NodeSettings.of(part(NodeSettings.model_fields))
    if settings.mask and len(options.cameras) > 1:
        raise InputError("mask: each camera sees the robot's body elsewhere, so give one for each in 'masks'")
    return settings, options


def declare(node: Node, arguments: list[str]) -> tuple[Settings, NodeSettings]:
    given = _given(node, arguments)
    settings, options = check(given)
    _declare(node, FIELDS, given, dict(settings) | dict(options), _AT_START)
    return settings, options


def declare_tracker(node: Node, arguments: list[str]) -> TrackerNodeSettings:
    given, fields = _given(node, arguments), TrackerNodeSettings.model_fields
    settings = TrackerNodeSettings.of({name: value for name, value in given.items() if name in fields})
    _declare(node, fields, given, dict(settings), fields)
    return settings


def _given(node: Node, arguments: list[str]) -> dict[str, object]:
    given, known = overrides(node), [*FIELDS, *TrackerNodeSettings.model_fields]
    for name in given:
        if name in known or name.startswith(_ROS_OWN):
            continue
        if close := difflib.get_close_matches(name.lower(), [*known, "use_sim_time"], n=1, cutoff=0.75):
            raise InputError(f"there is no parameter {name!r}; did you mean {close[0]!r}?")
        node.get_logger().warning(f"Ignoring the unknown parameter {name!r}")  # a /** section may serve other nodes
    for flag, file in pairwise(arguments):
        if flag == "--params-file" and not _keys(yaml.safe_load(Path(file).read_bytes())) & {*given}:
            name = node.get_fully_qualified_name()
            node.get_logger().warning(f"Nothing in {file} applies to this node: its top key must be {name} or /**")
    return given


def _declare(node: Node, fields: dict[str, FieldInfo], given: Json, checked: Json, at_start: Collection[str]) -> None:
    for name, field in fields.items():
        value = checked[name] if isinstance(field.default, int | float) else given.get(name, field.default)
        node.declare_parameter(name, value, _descriptor(field, name in at_start), ignore_override=True)


def _keys(content: object) -> set[object]:
    if not isinstance(content, dict):
        return set()
    return {*content}.union(*map(_keys, content.values()))


def _descriptor(field: FieldInfo, read_only: bool) -> ParameterDescriptor:
    # Typed dynamically, so that 1 passes for 1.0 and a list for a text with commas. The settings check the value.
    descriptor = ParameterDescriptor(description=field.description, dynamic_typing=True, read_only=read_only)
    limits = [getattr(rule, side) for side in ("ge", "le") for rule in field.metadata if hasattr(rule, side)]
    if len(limits) == 2 and isinstance(field.default, float):
        descriptor.floating_point_range = [FloatingPointRange(from_value=float(limits[0]), to_value=float(limits[1]))]
    elif len(limits) == 2:
        descriptor.integer_range = [IntegerRange(from_value=limits[0], to_value=limits[1])]
    return descriptor
