"""Turns an OpenVINO network to int8, given its ranges: weights for each output channel, activations for each tensor.

OpenVINO runs a convolution in int8 where both of its inputs are marked as quantised. The head stays in fp32.
"""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from uq_tta_ros.runtimes.openvino import openvino
from uq_tta_ros.runtimes.ranges import Range, Ranges

ops = openvino.opset13
_PASSING = ("Concat", "MaxPool", "Interpolate", "Split", "VariadicSplit")  # these only move values about
_TOP = 255  # the highest level
_TOP_WEIGHT = 127


class _Group(NamedTuple):
    """Tensors that meet in a concatenation, and so share their steps."""

    tensors: set[openvino.Output]
    low: float
    high: float


def chip_gains() -> bool:
    """It does on x86 from AVX2 on, and most with VNNI. On Arm it has not been measured."""
    flags = Path("/proc/cpuinfo").read_text().split() if Path("/proc/cpuinfo").exists() else []
    return "avx2" in flags


def quantise(network: openvino.Model, ranges: Ranges) -> openvino.Model:
    network, groups = network.clone(), list[_Group]()
    convolutions = [node for node in network.get_ordered_ops() if node.get_type_name() == "Convolution"]
    for index, convolution in enumerate(convolutions):
        name = convolution.get_friendly_name()
        if name not in ranges.layers:
            raise ValueError(f"the ranges lack the layer {name}")
        measured = ranges.layers[name]
        _round_weights(convolution, measured)
        # The first takes pixels, which are bytes already.
        group = _Group({*_sources(convolution.input_value(0))}, measured.low, measured.high if index else 1.0)
        for other in [other for other in groups if other.tensors & group.tensors]:
            groups.remove(other)
            group = _Group(group.tensors | other.tensors, min(group.low, other.low), max(group.high, other.high))
        groups.append(group)
    for group in groups:
        _round_activations(group)
    network.validate_nodes_and_infer_types()
    return network


def _sources(tensor: openvino.Output) -> Iterator[openvino.Output]:
    """Where its values were computed. Rounding them there lets that layer write bytes."""
    node = tensor.get_node()
    if node.get_type_name() not in _PASSING:
        yield tensor
        return
    for earlier in node.input_values() if node.get_type_name() == "Concat" else [node.input_value(0)]:
        yield from _sources(earlier)


def _round_weights(convolution: openvino.Node, measured: Range) -> None:
    weights = convolution.input_value(1).get_node().data
    steps = np.maximum(_largest_pair(weights), 1e-12) / _TOP_WEIGHT
    levels = np.round(weights / steps)
    rounded = ops.multiply(ops.convert(ops.constant(levels.astype(np.int8)), "f32"), ops.constant(steps))
    convolution.input(1).replace_source_output(rounded.output(0))
    lost = ((weights - levels * steps).sum((2, 3)) @ measured.means).astype(np.float32).reshape(1, -1, 1, 1)
    for reader in convolution.output(0).get_target_inputs():
        if (add := reader.get_node()).get_type_name() == "Add" and add.input_value(
            1
        ).get_node().get_type_name() == "Constant":
            add.input(1).replace_source_output(ops.constant(add.input_value(1).get_node().data + lost).output(0))


def _largest_pair(weights: np.ndarray) -> np.ndarray:
    """For each output channel. Without VNNI, x86 adds the products of two neighbouring inputs in 16 bits.

    So no two such weights may add up to more than one can be, and every chip then gives the same answers.
    """
    if weights.shape[1] % 4:  # the kernel may group so few inputs in another way
        return 2 * np.abs(weights).max((1, 2, 3), keepdims=True)
    even, odd = weights[:, ::2], weights[:, 1::2]
    return np.abs([even, odd, even + odd]).max((0, 2, 3, 4)).reshape(-1, 1, 1, 1)


def _round_activations(group: _Group) -> None:
    zero = min(_TOP - 1, math.ceil(_TOP * group.low / (group.low - group.high)))  # a level of its own, for the padding
    low, high = np.float32(-zero * group.high / (_TOP - zero)), np.float32(group.high)
    for tensor in group.tensors:
        readers = tensor.get_target_inputs()
        rounded = ops.fake_quantize(tensor, low, high, low, high, _TOP + 1)
        for reader in readers:
            if reader.get_node().get_type_name() not in ("Transpose", "Result"):  # the head reads full precision
                reader.replace_source_output(rounded.output(0))
