"""What a unit is asked to compute, and how well a graph does it. Every unit generator starts and ends here."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gen.core import Core, Report
from gen.functions.analysis import Symmetry, differentiate, find_symmetry
from gen.functions.named import RealFunction
from gen.functions.resolve import FunctionLike, resolve
from gen.progress import progress
from hdl.design.base import check_stages
from hdl.design.errors import InputError, require
from hdl.design.format import Codes, Format, Reals
from hdl.design.graph import Graph
from hdl.design.names import check_name, name_from
from hdl.design.pipeline import stages_for
from hdl.design.unit import UnitDesign
from sim.golden.graph import evaluate, narrowed

__all__ = ["DomainLike", "FunctionLike", "Spec", "Symmetry", "check_count", "check_request", "interval"]

DomainLike = str | tuple[float, float] | None
_NOISE = 1e-9  # relative; what floating point may add to a value that is really 0 or 1


@dataclass(frozen=True, eq=False)
class Spec:
    """A function between two formats.

    `domain` is the first and last input code that matter; others are clamped to it. `truth` has an element for each
    code of `x`, from the least: the true value there in output LSBs, clipped to the codes of `y`. `options` are the
    arguments to `command_line` that make the same request.
    """

    name: str
    function: RealFunction
    x: Format
    y: Format
    domain: tuple[int, int]
    truth: Reals
    options: dict[str, object] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        fn: FunctionLike = "tanh",
        x: str | Format = "s3.12",
        y: str | Format | None = None,
        *,
        domain: DomainLike = None,
        saturate: bool = False,
    ) -> "Spec":
        """Resolve a user's request. By default `y` is as wide as `x`, with just the integer bits that `fn` needs."""
        name, function = resolve(fn)
        x, y = Format.parse(x), None if y is None else Format.parse(y)
        first, last = codes = (x.lo, x.hi) if domain is None else _domain_codes(domain, x)
        y, truth = _sample(name, function, x, y, codes, saturate, "--out")
        options = {
            "fn": name if isinstance(fn, str) else f"<Python callable {name}>",
            "in_": x,
            "out": y,
            "domain": None if codes == (x.lo, x.hi) else _span(first, last, x),
            "saturate": saturate,
        }
        return cls(name, function, x, y, codes, truth, options)

    @cached_property
    def symmetry(self) -> Symmetry | None:
        """The symmetry about x = 0 wherever the domain holds both x and -x, with its centre in output LSBs.

        It is the function's own, before clipping: a mirrored output may still need clamping to the codes of `y`.
        """
        if self._mirrored < 1:
            return None
        found = find_symmetry(self.function, self.x.decode(np.arange(self._mirrored + 1)), self.y.lsb / 1024)
        return found and Symmetry(found.kind, found.centre / self.y.lsb)

    @property
    def _mirrored(self) -> int:
        """The greatest code that lies in the domain together with its negative."""
        return min(-self.domain[0], self.domain[1])

    def derivative(self, dy: str | Format | None = None) -> "Spec":
        """The spec of the function's derivative, whose `y` is `dy`: by default as wide as `x`, and wide enough."""
        first, last = self.x.decode(self.domain).tolist()
        _, function = resolve(differentiate(self.function, first, last, self.x.lsb))
        name, dy = f"the derivative of {self.name}", None if dy is None else Format.parse(dy)
        dy, truth = _sample(name, function, self.x, dy, self.domain, bool(self.options.get("saturate")), "--dy")
        return Spec(name, function, self.x, dy, self.domain, truth)

    def accuracy(self, outputs: Codes) -> Report:
        """The error figures of a unit that gives `outputs` for the codes of `x`, from the least.

        The maximum covers every code; RMS and bias cover the domain.
        """
        error = outputs - self.truth
        worst = float(max(error.max(), -error.min()))
        error = error[self.domain[0] - self.x.lo : self.domain[1] - self.x.lo + 1]
        return {
            "max_error": worst * self.y.lsb,
            "max_error_lsb": worst,
            "rms_error": math.sqrt(np.einsum("i,i", error, error) / len(error)) * self.y.lsb,
            "bias": float(error.mean()) * self.y.lsb,
            "monotone": bool((outputs[1:] >= outputs[:-1]).all() or (outputs[1:] <= outputs[:-1]).all()),
            "symmetric": self._is_symmetric(outputs),
        }

    def _is_symmetric(self, outputs: Codes) -> bool:
        """Whether outputs at x and -x mirror each other, as far as the output format has the mirrored code."""
        if not self.symmetry:
            return False
        zero, symmetry = -self.x.lo, self.symmetry._replace(centre=round(2 * self.symmetry.centre) / 2)
        right, left = outputs[zero:][: self._mirrored + 1], outputs[zero::-1][: self._mirrored + 1]

        def mirrors(source: Codes, image: Codes) -> Codes:
            return np.clip(symmetry.mirror(source), self.y.lo, self.y.hi) == image  # type: ignore[arg-type]

        return bool((mirrors(right, left) | mirrors(left, right)).all())

    def core(
        self,
        graph: Graph,
        architecture: str,
        command: str,
        *,
        name: str | None = None,
        stages: int | None = None,
        dy: "Format | Spec | None" = None,
        breakpoints: Iterable[int] = (),
        figures: Report | None = None,
    ) -> Core:
        """Narrow `graph` and measure its error on every input. `architecture` ends the default name.

        `dy` is the derivative's format or, to have its error reported too, its spec.
        """
        with progress("Checking every input"):
            graph = narrowed(graph)
            outputs = evaluate(graph, {"x": self.x.codes()})
            accuracy = self.accuracy(outputs.pop("y"))
            if isinstance(dy, Spec):
                accuracy["dy_max_error"] = float(np.abs(outputs["dy"] - dy.truth).max()) * dy.y.lsb
                dy = dy.y
        design = UnitDesign(
            name=name_from(f"{self.name}_{architecture}", "unit") if name is None else name,
            function=self.name,
            architecture=architecture,
            x=self.x,
            y=self.y,
            dy=dy,
            domain=self.domain,
            breakpoints=tuple(map(int, breakpoints)),
            stages=stages_for(graph) if stages is None else stages,
            graph=graph,
        )
        formats = {port: f"{f} {f.span}" for port, f in ({"x": self.x} | design.outputs).items()}
        if self.options.get("domain"):
            formats["domain"] = _span(*self.domain, self.x)
        what = {"function": self.name, "architecture": architecture}
        return Core.of(design, command, what | formats | accuracy | (figures or {}))


def check_count(count: int, what: str, least: int, most: int) -> int:
    """`count` as a plain integer, if it is within the limits."""
    whole = isinstance(count, int | np.integer)
    require(whole and least <= count <= most, f"the number of {what} must be {least} to {most:,}, not {count!r}")
    return int(count)


def check_request(name: str | None, stages: int | None) -> None:
    """Refuse a bad name or depth before any slow work."""
    check_name("unit" if name is None else name)
    check_stages(stages or 0)


def interval(request: str | tuple[float, float], option: str) -> tuple[float, float]:
    """The ends of LO:HI, or of a pair, as given to `option`. An end that is left out is infinite."""
    try:
        ends: Iterable[str | float] = request.split(":") if isinstance(request, str) else request
        low, high = (float(end if end != "" else limit) for end, limit in zip(ends, ("-inf", "inf"), strict=True))
    except (ValueError, TypeError):
        raise InputError(f"{request!r} is not a {option}: write it like --{option}=0.5:4") from None
    require(low <= high, f"the {option} {low:g}:{high:g} must run from a number to a greater one")
    return low, high


def _span(first: int, last: int, x: Format) -> str:
    """Two codes as a --domain that selects exactly them."""
    return ":".join(repr(code * x.lsb).removesuffix(".0") for code in (first, last))


def _domain_codes(domain: str | tuple[float, float], x: Format) -> tuple[int, int]:
    """The first and last code of `x` within `domain`."""
    low, high = interval(domain, "domain")
    first, last = max(np.ceil(low / x.lsb), x.lo), min(np.floor(high / x.lsb), x.hi)
    require(first <= last, f"the domain {low:g}:{high:g} holds no value of the input format {x}, which covers {x.span}")
    return int(first), int(last)


def _sample(
    name: str, function: RealFunction, x: Format, y: Format | None, domain: tuple[int, int], saturate: bool, flag: str
) -> tuple[Format, Reals]:
    """The output format and the truth. `flag` is the option that sets this format."""
    first, last = domain
    with progress(f"Evaluating {name}"):
        values = function(x.decode(np.arange(first, last + 1)))
    # A pole or an overflow has a nearest code, once a format is given and may saturate.
    defined = ~np.isnan(values) if saturate and y else np.isfinite(values)
    if not defined.all():
        place = (first + int(defined.argmin())) * x.lsb
        advice = f"give {_domain_within(defined, first, x)}" if defined.any() else "nor anywhere else in its domain"
        raise InputError(f"{name} is not defined at x = {place:g}: {advice}")
    least, greatest = float(values.min()), float(values.max())
    y = y or _format_for(least, greatest, x.width)
    if y is None:
        raise InputError(f"{name} reaches {max(least, greatest, key=abs):g}, which no format holds: narrow --domain")
    slack = 1 + _NOISE * 2**y.width
    low, high = (y.lo - slack) * y.lsb, (y.hi + slack) * y.lsb
    if not saturate and (least < low or greatest > high):
        held = (low <= values) & (values <= high)
        remedies = [f"{flag} {wider}" for wider in [_format_for(least, greatest, y.width)] if wider]
        remedies += [_domain_within(held, first, x)] if held.any() else []
        raise InputError(
            f"{name} runs from {least:g} to {greatest:g}, which {y} {y.span} clips: "
            f"give {' or '.join([*remedies, '--saturate'])}"
        )
    np.clip(values, y.lo * y.lsb, y.hi * y.lsb, out=values)
    values /= y.lsb
    return y, values if domain == (x.lo, x.hi) else np.pad(values, (first - x.lo, x.hi - last), mode="edge")


def _format_for(least: float, greatest: float, width: int) -> Format | None:
    """The format of `width` bits with just the integer bits for these values; the greatest may clip by 1 LSB."""
    size = max(-least, greatest)
    signed = least < -_NOISE * size
    integer = math.ceil(math.log2(max(size, 1)) - _NOISE)
    return Format(signed, integer, width - signed - integer) if integer < 64 else None


def _domain_within(good: np.ndarray, first: int, x: Format) -> str:
    """The option that selects the longest run of `good`, which has an element for each code from `first`."""
    starts, ends = np.flatnonzero(np.diff(good, prepend=False, append=False)).reshape(-1, 2)[::-1].T
    longest = (ends - starts >= (ends - starts).max() - 1).argmax()  # of the two sides of a pole at 0, the positive
    return f"--domain={_span(first + int(starts[longest]), first + int(ends[longest]) - 1, x)}"
