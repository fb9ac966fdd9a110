"""The bench for designs without handshakes: a value for each input in each cycle."""

from sim.pins import Pins


async def play(pins: Pins, inputs: dict[str, list[int]]) -> dict[str, list[int]]:
    """Reset, then drive `inputs` cycle by cycle. Returns each output's bits in each of those cycles."""
    await pins.reset()
    seen: dict[str, list[int]] = {name: [] for name in pins.outputs}
    for values in zip(*inputs.values(), strict=True):
        for name, value in zip(inputs, values, strict=True):
            pins.set(name, value)
        await pins.tick()
        for name, bits in seen.items():
            bits.append(pins.get(name))
    return seen
