"""Read an MLP from an ONNX file.

One row is traced through the graph: constants are computed, and every other tensor is held as dense layers followed
by an affine map. The network that results must then agree with ONNX's own evaluator.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from gen.importers.folding import fold_linear
from gen.importers.onnx.affine import join
from gen.importers.onnx.check import check
from gen.importers.onnx.graph import Graph, Inputs, load
from gen.importers.onnx.signal import Signal
from gen.importers.onnx.trace import trace
from gen.importers.onnx.verdict import Verdict
from gen.networks.model import Model
from hdl.design.errors import InputError, require


def read_onnx(path: Path) -> Model:
    """The network in the file, checked against ONNX's evaluator."""
    graph = load(path)
    failures = []
    for inputs in graph.readings():
        try:
            with np.errstate(all="ignore"):
                return _read(graph, inputs)
        except InputError as error:
            failures.append(error)
    raise failures[0]


def _read(graph: Graph, inputs: Inputs) -> Model:
    values, steps = trace(graph, inputs)
    verdicts = [value for name in graph.outputs if isinstance(value := values[name], Verdict)]
    signals = [value for name in graph.outputs if isinstance(value := values[name], Signal)]
    require(verdicts or signals, "no output depends on an input")
    results = [verdicts[0].scores] if verdicts else signals
    outputs = join([signal.as_affine() for signal in results])
    others = signals + [verdict.scores for verdict in verdicts] if verdicts else []
    if outputs is None or not all(other.as_affine().is_from(outputs) for other in others):
        names = ", ".join(map(repr, graph.outputs))
        raise InputError(f"the outputs {names} come from different layers; export the model with only the one you need")
    model = Model(fold_linear(outputs.as_layers()), inputs.features)
    tensors = [next(name for name, value in values.items() if value is signal) for signal in results]
    check(model, graph, inputs, steps, tensors)
    return _classifier(model, verdicts) if verdicts else model


def _classifier(model: Model, verdicts: list[Verdict]) -> Model:
    named = max(verdicts, key=lambda verdict: verdict.is_label)
    classes = tuple(map(str, named.classes.tolist()))
    if any(verdict.after_softmax for verdict in verdicts):
        return replace(model, classes=classes)
    *hidden, last = model.layers
    complement = last.weights.tolist() == [[-1, 1]] and last.bias.tolist() == [1, 0] and last.activation.name == "none"
    if complement and hidden and hidden[-1].activation.name == "sigmoid":  # two classes as 1 - p and p
        model = replace(model, layers=tuple(hidden))
    return model.as_classifier(classes)
