"""Which columns of a table are the features, in the model's order, and which are labels or targets."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from gen.data.numbers import is_number
from hdl.errors import InputError, require
from hdl.words import counted

LABEL_NAMES = ("label", "target", "class")
_INDEX = re.compile(r"(Unnamed: 0(\.\d+)?)?")  # pandas' index, also after a second trip through pandas


def name_key(name: str) -> str:
    """A name without the case, spacing and punctuation that spreadsheets and exporters change."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold()) or name


@dataclass(frozen=True)
class Columns:
    """Positions in a row, counted from 0. `names` are those of the features, where the table has any."""

    features: list[int]
    answers: list[int]
    names: tuple[str, ...] | None


@dataclass(frozen=True)
class Wanted:
    """What the caller expects of a table: the arguments of `read_rows`."""

    width: int
    features: Sequence[str] | None
    label: str | None
    targets: int
    only: str = ""

    @property
    def names(self) -> set[str]:
        """The keys of the names that mark a row as the header."""
        return {*LABEL_NAMES, *map(name_key, [*(self.features or ()), *(self.label or "label").split(",")])}

    def choose(self, header: Sequence[str] | None, count: int) -> Columns:
        """Give each of `count` columns its part, or refuse the table."""
        names = list(header or ())
        index = next((column for column, name in enumerate(names) if not _INDEX.fullmatch(name)), 0)
        if self.only:
            found = counted(count - index, "column")
            require(count - index == self.width, f"the table needs {self.width} columns, {self.only}, but has {found}")
            return Columns(list(range(index, count)), [], None)
        answers = self._asked(names, count) if self.label else self._by_header(names, index)
        rest = [column for column in range(index, count) if column not in answers]
        given = [names[column] for column in rest] if header else []
        if given == [str(number) for number in range(len(given))]:  # how pandas heads columns that have no names
            given = []
        if given and self.features:
            return Columns([rest[at] for at in _order(given, self.features)], answers, tuple(self.features))
        if len(rest) != self.width:
            raise InputError(self._miscount(len(rest), given, [names[column] for column in answers if header]))
        return Columns(rest, answers, tuple(given) or None)

    def has_targets(self, columns: Columns, labels: Sequence[str] | None) -> bool:
        """Whether the answers are to be read as numbers. One column that holds none is a column of class names."""
        count = len(columns.answers)
        require(count <= 1 or self.targets in (0, count), f"found {count} target columns, but expected {self.targets}")
        return count > 1 or (count == self.targets and any(map(is_number, labels or ())))

    def _asked(self, names: list[str], count: int) -> list[int]:
        assert self.label
        if self.label == "last" and self.label not in names:
            return list(range(max(count - max(1, min(self.targets, count - self.width)), 0), count))
        asked = [self.label] if self.label in names else self.label.split(",")
        return [_column(name.strip(), names, count) for name in asked]

    def _by_header(self, names: list[str], index: int) -> list[int]:
        taken = set(map(name_key, self.features or ()))
        keys = [name_key(name) for name in names]
        free = {key: column for column, key in enumerate(keys) if key not in taken}
        extra = len(names) - index - self.width
        numbered = [f"y{number}" for number in range(self.targets or extra)]
        if numbered and extra >= len(numbered) and all(key in free for key in numbered):
            return [free[key] for key in numbered]
        if named := [free[key] for key in LABEL_NAMES if key in free]:
            return named[:1]
        # `y` is also a coordinate. It is the label if it is extra and has no `z` beside it, or ends `x0,x1,y`.
        if "y" in free and ("z" not in free if extra > 0 else re.fullmatch(r"(x\d+,)+y", ",".join(keys[index:]))):
            return [free["y"]]
        return []

    def _miscount(self, count: int, given: list[str], answers: list[str]) -> str:
        message = f"the network takes {counted(self.width, 'feature')}, but the table has {counted(count, 'column')}"
        message += f" ({_listed(given)})" * bool(given) + f" besides {_listed(answers)}" * bool(answers)
        if count < self.width:
            return message
        if answers or self.label:
            return f"{message}; remove those that are no features"
        return (
            f"{message}; if one is the label, give {'its name with --label' if given else '--label last or its number'}"
        )


def _column(name: str, names: list[str], count: int) -> int:
    found = [column for column, given in enumerate(names) if given == name]
    found = found or [column for column, given in enumerate(names) if name_key(given) == name_key(name)]
    if not found and re.fullmatch("[0-9]{1,9}", name) and 1 <= int(name) <= count:
        return int(name) - 1
    choices = f"the columns are {_listed(names)}" if names else f"there is no header, so give last or 1 to {count}"
    require(len(found) == 1, f"--label {name!r} names {counted(len(found), 'column')}; {choices}")
    return found[0]


def _order(given: list[str], features: Sequence[str]) -> list[int]:
    """The position in `given` of each of `features`."""
    if given == list(features):
        return list(range(len(given)))
    key = name_key if len(set(map(name_key, features))) == len(features) else str
    positions = {key(name): position for position, name in enumerate(given)}
    twice = [name for position, name in enumerate(given) if positions[key(name)] != position]
    require(not twice, f"there are several columns named {_listed(twice)}")
    expected = set(map(key, features))
    missing = [name for name in features if key(name) not in positions]
    unknown = [name for name in given if key(name) not in expected]
    require(
        not missing, f"no column is named {_listed(missing)}" + f"; found {_listed(unknown)} instead" * bool(unknown)
    )
    require(not unknown, f"the network has no feature {_listed(unknown)}; remove the column, or name it with --label")
    return [positions[key(name)] for name in features]


def _listed(names: Sequence[str]) -> str:
    shown = [repr(name[:40]) for name in names]
    return ", ".join(shown if len(shown) <= 8 else [*shown[:4], "...", *shown[-3:]])
