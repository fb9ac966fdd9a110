"""Turn a student into an arithmetic graph, a layer at a time, at one price of error."""

import math
from dataclasses import replace

import numpy as np
from msgspec import structs

from gen.networks.activations import Units
from gen.networks.calibration import Calibration
from gen.networks.model import Model
from gen.networks.unrolled.inputs import input_signals
from gen.networks.unrolled.neurons import TABLE_BITS, Neuron
from gen.networks.unrolled.rounding import round_layer
from gen.networks.unrolled.sharing import layer_sums
from gen.networks.unrolled.signals import Signal, best_step
from gen.networks.unrolled.student import Student
from hdl.architectures.argmax import label_of
from hdl.design import limits
from hdl.design.builder import Builder, Wire
from hdl.design.encoding import Encoding
from hdl.design.format import Format, Reals
from hdl.design.graph import Graph
from sim.golden.graph import evaluate

_ANY_SCALE = 2.0 ** np.linspace(-0.5, 0.5, 12, endpoint=False)
_UNIT_CELLS_PER_BIT = 25
_FEW_OUTPUTS = 4


class Unroller:
    """`price` is in cells per unit of loss: every choice takes the least of cells plus `price` times loss.

    The student's rows are `rows`, centred. `values` ends up with the hardware's inputs and each layer's outputs on them.
    """

    def __init__(self, model: Model, calibration: Calibration, units: Units, rows: Reals, price: float) -> None:
        self._model, self._calibration, self._units, self._rows, self._price = model, calibration, units, rows, price
        self._builder = Builder()
        self.summary: list[dict[str, object]] = []

    def build(self, student: Student) -> tuple[Encoding, Graph]:
        first, sensitivities = student.layers[0], student.sensitivities()[0].mean(axis=0)
        inputs, signals = input_signals(
            self._builder, self._calibration, self._rows, sensitivities, first.bias.size, self._price
        )
        windows = tuple(signal.window for signal in signals)
        uncentred = replace(first, bias=first.bias - self._rows.mean(axis=0) @ first.weights)
        student = replace(student, layers=(uncentred, *student.layers[1:]))
        while len(student.layers) > 1:
            student, signals = self._hidden_layer(student, signals)
        scores, outputs = self._output_layer(student, signals)
        results = {f"y{number}": score for number, score in enumerate(scores)}
        if self._model.classes:
            results["label"] = label_of(scores)
        encoding = self._calibration.encoding(self._model, inputs, outputs)
        return structs.replace(encoding, windows=windows), self._builder.finish(**results)

    def _hidden_layer(self, student: Student, signals: list[Signal]) -> tuple[Student, list[Signal]]:
        student = student.fed_by(np.column_stack([signal.values for signal in signals]))
        function, fanout = student.layers[0].activation, student.layers[1].bias.size
        _, on_sums, on_outputs = (each.mean(axis=0) for each in student.sensitivities())
        input_steps = best_step(on_sums, _UNIT_CELLS_PER_BIT, self._price)
        spans = np.minimum(np.ptp(student.sums()[0], axis=0), np.ptp(function(student.sums()[0]), axis=0) * 8)
        by_unit = not function.limits and (
            not self._units.automatic or np.median(spans / input_steps) > 2 ** (TABLE_BITS + 1.5)
        )
        steps = self._sum_steps(student, on_sums)
        student, neurons = self._neurons(
            student, signals, _binary(steps)[:, None] if by_unit else np.outer(steps, _ANY_SCALE), fanout
        )
        if function.limits:
            steps = best_step(on_sums, fanout + 2, self._price)
            results = [neuron.clamped(step) for neuron, step in zip(neurons, steps, strict=True)]
        elif by_unit:
            results = []
            for wire, f, codes in self._through_unit(neurons, on_sums, on_outputs, fanout):
                results.append(Signal(wire - wire.lo, f.lsb, wire.lo * f.lsb, codes - wire.lo))
        else:
            # The last layer's sums step in powers of two, so a table's own step can make a weight there one digit.
            lone = len(student.layers) == 2 and fanout <= _FEW_OUTPUTS
            outgoing = student.layers[1].weights if lone else np.zeros((len(neurons), 0))
            results = [neuron.tabled(weights) for neuron, weights in zip(neurons, outgoing, strict=True)]
        self.summary[-1] |= {"output_bits": _span([signal.wire.width for signal in results])}
        return replace(student, layers=student.layers[1:]), results

    def _output_layer(self, student: Student, signals: list[Signal]) -> tuple[list[Wire], list[Format]]:
        student = student.fed_by(np.column_stack([signal.values for signal in signals]))
        function = student.layers[0].activation
        _, on_sums, on_outputs = (each.mean(axis=0) for each in student.sensitivities())
        steps = _binary(self._sum_steps(student, on_sums))
        if self._model.classes:  # scores are compared, so they share a binary point
            steps = np.full_like(steps, steps.min())
        student, neurons = self._neurons(student, signals, steps[:, None], 1)
        if function.limits:
            fractions = [-round(math.log2(step)) for step in steps]
            wires = [neuron.in_fixed_point(fraction)[0] for neuron, fraction in zip(neurons, fractions, strict=True)]
            top = 1 << limits.FORMAT_BITS - 1
            ends = [
                np.clip(np.array(function.limits) * 2.0**fraction, -top, top - 1).round().astype(int).tolist()
                for fraction in fractions
            ]
            wires = [wire.clamp(*pair) for wire, pair in zip(wires, ends, strict=True)]
            formats = [
                Format.holding(wire.lo, wire.hi, fraction) for wire, fraction in zip(wires, fractions, strict=True)
            ]
        else:
            results = self._through_unit(neurons, on_sums, on_outputs, 1)
            wires, formats = [wire for wire, _, _ in results], [f for _, f, _ in results]
        self.summary[-1] |= {"output_bits": _span([f.width for f in formats])}
        return wires, formats

    def _sum_steps(self, student: Student, sensitivities: Reals) -> Reals:
        """The step of each neuron's sum: a lower bit would cost a cell in every term."""
        spans = np.ptp(student.sums()[0], axis=0) + 1e-12
        return np.clip(best_step(sensitivities, 1, self._price), spans * 2.0 ** (4 - limits.FORMAT_BITS), spans)

    def _neurons(
        self, student: Student, signals: list[Signal], steps: Reals, fanout: int
    ) -> tuple[Student, list[Neuron]]:
        """Round the student's first layer and build its sums."""
        student, rounded = round_layer(student, signals, list(steps), self._price)
        names = [f"in{number}" for number in range(len(signals))]
        builder = Builder()
        inputs = [
            builder.input(name, signal.wire.lo, signal.wire.hi) for name, signal in zip(names, signals, strict=True)
        ]
        sums = layer_sums(inputs, [neuron.weights for neuron in rounded])
        graph = builder.finish(**{f"sum{number}": total for number, total in enumerate(sums)})
        wires = self._builder.inline(graph, {name: signal.wire for name, signal in zip(names, signals, strict=True)})
        codes = evaluate(graph, {name: signal.codes for name, signal in zip(names, signals, strict=True)})
        layer, weights, wanted = len(self.summary), student.sensitivities(), student.sums()[0]
        neurons = []
        for number, (name, (step, _)) in enumerate(zip(graph.outputs, rounded, strict=True)):
            # The constant that the adders leave out, and the bias, where they matter most.
            offset = np.average(wanted[:, number] - step * codes[name], weights=weights[1][:, number] + 1e-30)
            total = Signal(wires[name].named(f"layer{layer}_{name}"), step, float(offset), codes[name])
            neurons.append(Neuron(student.layers[0].activation, total, weights[2][:, number], fanout, self._price))
        adders = sum(node.op == "add" for node in graph.nodes)
        kept = sum(np.count_nonzero(neuron.weights) for neuron in rounded)
        self.summary.append({"layer": layer, "size": len(neurons), "weights": int(kept), "adders": adders})
        return student, neurons

    def _through_unit(self, neurons: list[Neuron], on_sums: Reals, on_outputs: Reals, fanout: int) -> list:
        """One design of unit serves the whole layer, since each takes a search of its own."""
        input_step = float(best_step(on_sums.mean(), _UNIT_CELLS_PER_BIT, self._price))
        output_step = float(best_step(2 * on_outputs.mean(), _UNIT_CELLS_PER_BIT + fanout, self._price))
        reach = 1.25 * max(float(np.abs(neuron.total.values).max()) for neuron in neurons)
        return [neuron.through_unit(self._units, input_step, output_step, reach) for neuron in neurons]


def _binary(steps: Reals) -> Reals:
    return np.exp2(np.rint(np.log2(steps)))


def _span(widths: list[int]) -> str:
    return f"{min(widths)} to {max(widths)}" if min(widths) < max(widths) else str(widths[0])
