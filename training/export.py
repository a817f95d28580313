"""The files that the package ships."""

from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

_LARGE = 1000


def export(network: torch.nn.Module, path: Path, **inputs: tuple[int, ...]) -> None:
    """As ONNX, for inputs of these shapes. Weights are stored in half precision."""
    example = tuple(torch.zeros(shape) for shape in inputs.values())
    program = torch.onnx.export(network.eval(), example, opset_version=18, input_names=list(inputs))
    model = program.model_proto
    graph = model.graph
    for stored in graph.initializer:
        values = numpy_helper.to_array(stored)
        if values.dtype == np.float32 and values.size > _LARGE:
            cast = helper.make_node(
                "Cast", [f"{stored.name}_half"], [stored.name], to=stored.data_type
            )
            graph.node.insert(0, cast)
            stored.CopyFrom(numpy_helper.from_array(values.astype(np.float16), cast.input[0]))
    # The exporter notes the source file of every step.
    for part in (model, graph, *graph.node, *graph.initializer, *graph.input, *graph.output):
        part.ClearField("metadata_props")
    graph.ClearField("value_info")
    onnx.checker.check_model(model)
    onnx.save(model, path)
