"""Where a trainer runs: as its golden model, as Verilog in a simulator, or on a board."""

from collections.abc import Sequence
from typing import Protocol

from gen.folder import Folder
from hdl.design.errors import CheckFailed, InputError
from hdl.design.format import Codes
from hdl.design.trainer import TrainerDesign
from sim.golden.trainer import Request


class Link(Protocol):
    """A trainer that answers commands. `sim.golden.trainer.TrainerModel` is one."""

    def exchange(self, requests: Sequence[Request]) -> list[Codes]:
        """Carry out each command of `requests` exactly once, in order.

        The result has an array of signed words for each request, with a row for each of its commands. A whole run is
        one call, and starts by setting all the state that it needs, so a link need keep nothing open between calls.
        """


class RtlTrainer:
    """The Verilog file in `folder`, from power-up at each call."""

    def __init__(self, folder: Folder, sim: str | None = None) -> None:
        from sim.simulate import Device, choose_simulator

        self._design = trainer_in(folder)
        simulator = choose_simulator(sim, order=("verilator", "icarus"))
        self._device = Device.of(self._design, [folder.verilog_file], simulator)

    def exchange(self, requests: Sequence[Request]) -> list[Codes]:
        from sim.benches.trainer import answers, plan
        from sim.rows import run_exchanges

        (transcript,) = run_exchanges(self._device, [plan(self._design, requests, reset=True)])
        return answers(self._design, requests, transcript)


def trainer_in(folder: Folder) -> TrainerDesign:
    if not isinstance(folder.design, TrainerDesign):
        raise InputError(f"{folder.path} holds no trainer: make one with `trainer --layers ...`")
    return folder.design


def require_equal(requests: Sequence[Request], expected: Sequence[Codes], found: Sequence[Codes]) -> None:
    """Raise `CheckFailed` at the first word of the answers `found` that is not the one `expected`."""
    done = 0
    for request, wanted, given in zip(requests, expected, found, strict=True):
        rows, words = (wanted != given).nonzero()
        if rows.size:
            row, word = rows[0], words[0]
            sent = request.arguments[row].tolist()
            shown = f" of {', '.join(map(str, sent[:12]))}{', ...' * (len(sent) > 12)}" if sent else ""
            raise CheckFailed(
                f"mismatch at command {done + row}, {request.name}{shown}: word {word} of the answer is "
                f"{given[row, word]}, and the golden model gives {wanted[row, word]}"
            )
        done += len(wanted)
