"""The counts of the paper's Table 2, beside those of the hardware that is built."""

import math

from gen.figures import Report
from gen.units.choice import Choice
from hdl.design.unit import UnitDesign


def table_2(title: str, choice: Choice, design: UnitDesign, layer: tuple[int, ...], computable: bool) -> list[Report]:
    """A unit's rows, in a `layer` of so many inputs and neurons. A table whose derivative is `computable` has two."""
    (inputs, hidden), nodes = layer, design.graph.nodes
    thresholds = sum(nodes[node.args[1]].op == "const" for node in nodes if node.op == "ge")
    entries = sum(len(node.params) for node in nodes if node.op in ("table", "rom"))

    def row(name: str, paper_words: int, words: int, steps: float, products: int, backward: int) -> Report:
        return {
            "table_2": name,
            "paper_words": paper_words,
            "words": words + thresholds,
            "paper_search_steps": round(steps, 1),
            "search_steps": sum(node.op == "ge" for node in nodes) * products,  # a table's address needs no search
            "paper_forward_multiplies": (inputs + 1 + products) * hidden,
            "forward_multiplies": (inputs + products) * hidden,  # a bias is added, not multiplied
            "paper_backward_multiplies": (4 * inputs + backward) * hidden,
        }

    size = choice.size
    if choice.kind != "lut":
        return [row(title, 2 * size - 1, entries, math.log2(size - 1), 1, 2)]
    return [
        row(f"{title}, derivative stored", 2 * size, 2 * entries, math.log2(size), 0, 2),
        row(f"{title}, derivative computed", size, entries, math.log2(size), 0, 3),
    ][: 1 + computable]
