"""Write a checkpoint as ONNX, but only if the file computes what torch does."""

import hashlib
import json
import tempfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import onnx
import torch

from sonolens.vision.model import Model
from sonolens_export.graphs import Graph, graph_of
from sonolens_training.checkpoint import Checkpoint

TOLERANCE = 1e-3  # of each output's largest value, or of 1; float32 rounding is a hundred times smaller
LICENCE = "Non-commercial research use. Not a medical device."


class ExportRefused(Exception):
    """The ONNX file does not compute what the checkpoint does."""


def largest_difference(graph: Graph, model: Model) -> float:
    differences = []
    for sample in graph.samples:
        with torch.no_grad():
            expected = [output[0].numpy() for output in graph.module(sample)]
        for wanted, got in zip(expected, model.run(sample[0].numpy()), strict=True):
            differences.append(np.abs(wanted - got).max() / max(1, np.abs(wanted).max()))
    return float(np.max(differences))


def export(checkpoint_path: Path, onnx_path: Path, licence: str = LICENCE, tolerance: float = TOLERANCE) -> float:
    """Return the largest difference from torch. A refused export leaves `onnx_path` as it was."""
    checkpoint = Checkpoint.load(checkpoint_path)
    graph = graph_of(checkpoint.kind, checkpoint.network(), checkpoint.settings["input_px"])
    program = torch.onnx.export(
        graph.module.eval(),
        (graph.samples[0],),
        input_names=["image"],
        output_names=graph.outputs,
        dynamic_shapes=[graph.free_axes] if graph.free_axes else None,
        verbose=False,
    )
    assert program is not None
    proto = program.model_proto
    # The exporter notes source lines, with the paths of the machine that ran it.
    for part in (proto.graph, *proto.graph.node, *proto.graph.value_info, *proto.graph.input, *proto.graph.output):
        del part.metadata_props[:]
    provenance = {
        "checkpoint_sha256": hashlib.sha256(checkpoint_path.read_bytes()).hexdigest(),
        "training": checkpoint.history,
        "sonolens": version("sonolens"),
        "torch": version("torch"),
    }
    metadata = checkpoint.settings | {"kind": checkpoint.kind, "licence": licence, "provenance": provenance}
    onnx.helper.set_model_props(proto, {key: json.dumps(value) for key, value in metadata.items()})

    with tempfile.TemporaryDirectory(dir=onnx_path.parent) as folder:
        candidate = Path(folder, onnx_path.name)
        onnx.save(proto, candidate)
        difference = largest_difference(graph, Model(candidate, checkpoint.kind))
        if not difference <= tolerance:
            raise ExportRefused(
                f"the ONNX file differs from torch by {difference:.2g}; at most {tolerance:g} is allowed"
            )
        candidate.replace(onnx_path)
    return difference
