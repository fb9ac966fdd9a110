"""The bench for designs without handshakes: a value for each input in each cycle."""

from collections.abc import Sequence

from sim.pins import Pins


async def play(pins: Pins, inputs: dict[str, list[int]], outputs: Sequence[str]) -> list[int]:
    """Reset, then drive `inputs` cycle by cycle. Returns the bits of `outputs`, side by side, in each cycle."""
    await pins.reset()
    seen = []
    for values in zip(*inputs.values(), strict=True):
        for name, value in zip(inputs, values, strict=True):
            pins.set(name, value)
        await pins.tick()
        seen.append(pins.word(outputs))
    return seen
