"""The trainer, train and study commands."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import gen
from gen.cli.options import AsJson, DesignFolder, Name, OutputFolder, SerialPort, Simulator
from gen.cli.output import print_figures, write_core

app = typer.Typer()
study = typer.Typer(help="Repeat the papers' experiments.", no_args_is_help=True)
app.add_typer(study, name="study")

Function = Annotated[str, Option("--fn", help="tanh or logistic.")]
Layers = Annotated[str, Option(metavar="I,H,O", help="The number of inputs, then of each layer's neurons.")]
Starts = Annotated[int, Option(help="Sets of initial weights for each setting.")]
Seed = Annotated[int, Option(help="The seed of the initial weights.")]
StudyFolder = Annotated[Path | None, Option("-o", "--output", help="The folder to write.  [default: build/studies]")]


@app.command()
def trainer(
    layers: Layers,
    rule: Annotated[str, Option(help="backprop or alternate.")] = "backprop",
    activation: Annotated[str, Option(help="pwa:N, uniform:N or lut:Q.")] = "pwa:20",
    fn: Function = "tanh",
    linear_output: Annotated[
        bool | None, Option(help="Give the last layer no activation.  [default: for one output under backprop]")
    ] = None,
    computed: Annotated[bool, Option("--computed", help="Compute a table's derivative from its output.")] = False,
    rate: Annotated[float, Option(help="The learning rate at power-up.")] = 0.1,
    seed: Seed = 0,
    init: Annotated[
        str | None, Option(metavar="LO:HI", help="The initial weights' range.  [default: by layer]")
    ] = None,
    bits: Annotated[int, Option(help="The length of a word, 8 to 20.")] = 16,
    lanes: Annotated[int, Option(help="Multiply-accumulate lanes.")] = 1,
    dsp: Annotated[bool, Option(help="Write products as `*`, for the part's multiplier blocks.")] = True,
    patterns: Annotated[int | None, Option(help="The alternate rule's pattern memory.  [default: 128]")] = None,
    name: Name = None,
    output: OutputFolder = None,
    as_json: AsJson = False,
) -> None:
    """Generate a network that learns on the chip."""
    core = gen.trainer(
        layers,
        rule=rule,
        activation=activation,
        fn=fn,
        linear_output=linear_output,
        computed=computed,
        rate=rate,
        seed=seed,
        init=init,
        bits=bits,
        lanes=lanes,
        dsp=dsp,
        patterns=patterns,
        name=name,
    )
    write_core(core, output, as_json)


@app.command()
def train(
    folder: DesignFolder,
    data: Annotated[Path, Option(metavar="CSV", help="Raw features, with a label or with targets y0, y1, ...")],
    on: Annotated[str, Option(help="model, rtl or board.")] = "model",
    test: Annotated[Path | None, Option(metavar="CSV", help="Rows to score the trained network on.")] = None,
    label: Annotated[str | None, Option(help="The label or target columns: names, numbers, or last.")] = None,
    epochs: Annotated[int | None, Option(help="The most epochs.  [default: by the rule and the rows]")] = None,
    rate: Annotated[float | None, Option(help="The learning rate.  [default: the trainer's]")] = None,
    goal: Annotated[float | None, Option(help="Stop under this mean squared error.  [default: 1e-4]")] = None,
    tolerance: Annotated[
        float | None, Option(help="Stop when every error is under this.  [default for classes on tanh outputs: 0.2]")
    ] = None,
    seed: Annotated[int, Option(help="The seed of the patterns' order.")] = 0,
    shuffle: Annotated[bool, Option(help="Shuffle the patterns.")] = True,
    sim: Simulator = None,
    port: SerialPort = None,
    output: Annotated[Path | None, Option("-o", "--output", help="The weights.  [default: DIR/weights.npz]")] = None,
    as_json: AsJson = False,
) -> None:
    """Teach the trainer in DIR, and save its weights for mlp."""
    report = gen.train(
        folder,
        data,
        on=on,
        test=test,
        label=label,
        epochs=epochs,
        rate=rate,
        goal=goal,
        tolerance=tolerance,
        seed=seed,
        shuffle=shuffle,
        output=output,
        sim=sim,
        port=port,
    )
    print_figures(report, as_json)


@study.command()
def xor(
    starts: Starts = 1000,
    init: Annotated[str, Option(metavar="LO:HI", help="The initial weights' range.")] = "-1:1",
    seed: Seed = 0,
    fixed: Annotated[bool, Option("--fixed", help="Compare word lengths in the trainer's own arithmetic.")] = False,
    activation: Annotated[str | None, Option(help="The unit for --fixed.  [default: uniform:20]")] = None,
    bits: Annotated[list[int] | None, Option(help="A word length for --fixed; repeat it.  [default: 8 to 20]")] = None,
    output: StudyFolder = None,
    as_json: AsJson = False,
) -> None:
    """XOR with tables, PWA and exact tanh: the first paper's Table 1 and Figure 5."""
    report = gen.study_xor(
        starts=starts, init=init, seed=seed, fixed=fixed, activation=activation, bits=bits, output=output
    )
    print_figures(report, as_json)


@study.command()
def encoder(
    starts: Starts = 60,
    tolerance: Annotated[float, Option(help="A run converges when every error is under this.")] = 0.2,
    zero_one: Annotated[bool, Option("--zero-one", help="Code the inputs as 0 and 1, not ±1.")] = False,
    seed: Seed = 0,
    output: StudyFolder = None,
    as_json: AsJson = False,
) -> None:
    """The 4-2-4 encoder: the alternate rule against backpropagation, over rate and gain."""
    report = gen.study_encoder(starts=starts, tolerance=tolerance, zero_one=zero_one, seed=seed, output=output)
    print_figures(report, as_json)


@study.command()
def error(
    fn: Function = "tanh", layers: Layers = "4,8,3", seed: Seed = 0, output: StudyFolder = None, as_json: AsJson = False
) -> None:
    """Guaranteed error bounds for tables, PWA and whole networks, against measured error."""
    print_figures(gen.study_error(fn=fn, layers=layers, seed=seed, output=output), as_json)
