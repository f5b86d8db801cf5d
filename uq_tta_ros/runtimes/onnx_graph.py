"""The pipeline as one ONNX graph, of standard operators that TensorRT supports too.

Inside, its sizes are exact, as on a CPU: room for the most crowded frame would cost every frame several times the work.
"""

import logging
import warnings
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from uq_tta_ros.core.pipeline import Pipeline
from uq_tta_ros.core.sizes import Kind, Sizes, Slots, first_wanted
from uq_tta_ros.tables import TABLE_PREFIX, proves_sight, wanted_above

if TYPE_CHECKING:
    import onnx

OPSET = 18
MOST_DETECTIONS = 300
_MOST_CENTRES = 2**20  # NonMaxSuppression needs a limit
_PUBLISHED = ("boxes", "covariances", "scores", "labels")


@torch.library.custom_op("uq_tta_ros::nms", mutates_args=())
def _nms(boxes: Tensor, scores: Tensor, iou: float) -> Tensor:
    """Stands for ONNX's NonMaxSuppression in the trace, and gives rows of frame, class and box."""
    raise NotImplementedError("only ONNX Runtime runs this")


@_nms.register_fake
def _(boxes: Tensor, scores: Tensor, iou: float) -> Tensor:
    return boxes.new_empty(torch.library.get_ctx().new_dynamic_size(), 3, dtype=torch.int64)


class _Traced(Sizes):
    exact = True

    def __init__(self, classes: int) -> None:
        self.classes = classes

    def suppress(self, boxes: Tensor, scores: Tensor, groups: Tensor, among: Tensor, iou: float) -> Tensor:
        by_group = (scores * among)[:, None] * (groups[:, None] == torch.arange(self.classes)[:, None])
        kept = _nms(boxes, by_group, iou)
        rows = kept[:, 0] * scores.shape[1] + kept[:, 2]
        return torch.zeros_like(scores).flatten().scatter(0, rows, torch.ones_like(rows).float()).view_as(scores) > 0

    def take(self, mask: Tensor, kind: Kind) -> Slots:
        ranks = mask.float().cumsum(-1)  # TensorRT sums and clips only floats
        room = ranks[..., -1].max().clamp(min=2).long().item()  # the tracer treats sizes of 0 and 1 as special
        torch._check(room >= 2)
        return first_wanted(mask, ranks.long(), room)  # type: ignore[arg-type]

    def blocks(self, rows: int, pairs_each: int) -> list[slice]:
        return [slice(None)]


class _Whole(nn.Module):
    def __init__(self, pipeline: Pipeline, held: list[nn.Module], chosen: np.ndarray, min_score: float) -> None:
        super().__init__()
        self.pipeline, self.held, self.min_score = pipeline, nn.ModuleList(held), min_score
        self.chosen = torch.from_numpy(chosen)

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        table = self.pipeline(image, _Traced(len(self.chosen)))
        blind = ((table["unseen"] > 0) & ~proves_sight(table, self.chosen)) | ~table["sound"]
        published = wanted_above(table, self.chosen, self.min_score) & ~blind[:, None]
        ranking = nn.functional.pad(table["scores"].where(published, -1), (0, MOST_DETECTIONS), value=-1)
        scores, index = ranking.topk(MOST_DETECTIONS)
        best = Slots.of(index * (scores >= 0), scores >= 0, published.shape[1])
        outputs = {}
        for name in _PUBLISHED:
            column = best.pick(table[name])
            outputs[name] = column.where(best.filled.view(*index.shape, *[1] * (column.dim() - 2)), 0)
        outputs |= {"count": best.filled.sum(1), "overflow": published.sum(1) > MOST_DETECTIONS, "blind": blind}
        return outputs | {TABLE_PREFIX + name: column.clone() for name, column in table.items()}


def to_onnx(pipeline: Pipeline, held: list[nn.Module], chosen: np.ndarray, min_score: float) -> "onnx.ModelProto":
    """`held` are the modules whose weights the pipeline uses, and `chosen` is a mask over the classes."""
    from onnxscript import opset18 as op

    def nms(boxes: Tensor, scores: Tensor, iou: float) -> Tensor:
        limits = {"value_ints": [_MOST_CENTRES]}, {"value_floats": [iou]}, {"value_floats": [0.0]}
        return op.NonMaxSuppression(boxes, scores, *(op.Constant(**limit) for limit in limits))

    def divide_indices(first: Tensor, second: Tensor) -> Tensor:
        return op.Div(first, second)  # the usual form allows for negatives by comparing flags, which TensorRT cannot

    size, whole = pipeline.layout.size, _Whole(pipeline, held, chosen, min_score).eval()
    frames = torch.zeros(2, size.height, size.width, 3, dtype=torch.uint8)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # the tracer's remarks are not the user's concern
        logging.getLogger("torch.onnx").setLevel(logging.ERROR)
        program = torch.export.export(whole, (frames,), dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}], strict=False)
        exported = torch.onnx.export(
            program,
            input_names=["image"],
            output_names=program.call_spec.out_spec.context,
            dynamic_shapes=[{0: "batch"}],
            opset_version=OPSET,
            custom_translation_table={
                torch.ops.uq_tta_ros.nms.default: nms,
                torch.ops.aten.floor_divide.default: divide_indices,
            },
            dynamo=True,
            verbose=False,
        )
    assert exported is not None
    model = exported.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # they hold stack traces, with the paths of the machine that exported
    return model
