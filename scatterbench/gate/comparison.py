"""What the gate found, and how that is shown."""

import json
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Literal, get_args

from scatterbench.data.outputs import check_output, has_form
from scatterbench.errors import IncomparableError, ScatterbenchError
from scatterbench.plugin.specs import origin_in_words
from scatterbench.ranking.board import Row
from scatterbench.ranking.collect import REPORT_KEY, grouped
from scatterbench.report.tables.table import Cell, Column, Footnotes, Line, Table, number, rounded
from scatterbench.report.writers.markdown import MARKDOWN_FORM, write_markdown

FORMAT = 1
SUMMARY_FORM = rf"## scatterbench compare\n{MARKDOWN_FORM}<details>.*\n{MARKDOWN_FORM}</details>\n"
Verdict = Literal["regression", "inconclusive", "ok", "skipped"]
Kind = Literal["run", "quality", "stability", "speed"]
COLUMNS = (
    Column("method", "Method", numeric=False, pinned=True),
    Column("check", "Check", numeric=False, pinned=True),
    Column("verdict", "Verdict", numeric=False),
    Column("change", "Change"),
    Column("baseline", "Baseline"),
    Column("candidate", "Candidate"),
    Column("threshold", "Allowed"),
    Column("p", "p"),
)


@dataclass(frozen=True)
class GateCheck:
    """`change` and `threshold` are in the metric's unit; for speed, in percent of the latency."""

    method: str
    suite: str
    preset: str
    origin: str
    kind: Kind
    name: str
    verdict: Verdict
    reason: str = ""
    baseline: float | None = None
    candidate: float | None = None
    change: float | None = None
    threshold: float | None = None
    unit: str = ""
    p: float | None = None

    @property
    def is_notable(self) -> bool:
        """Anything with a remark or a fault, and any latency that has two figures to show."""
        if self.kind == "speed":
            return self.change is not None or self.verdict != "skipped"
        return self.verdict != "ok" or bool(self.reason)

    @classmethod
    def of(cls, row: Row, kind: Kind, name: str, verdict: Verdict, reason: str = "") -> "GateCheck":
        data = row.protocol
        return cls(row.name, data.title, data.preset, data.origin, kind, name, verdict, reason)


@dataclass(frozen=True)
class PendingCheck:
    """A check whose verdict awaits Holm's correction.

    `doubt` says what else could explain a loss that is not significant.
    """

    check: GateCheck
    loss: float
    doubt: str = ""


@dataclass(frozen=True)
class Comparison:
    """What `compare` found.

    Attributes:
        checks: Each has a `method`, `suite`, `kind`, `name`, `verdict` and `reason`, and its
            figures: `baseline`, `candidate`, `change`, `threshold` and `p`.
        gates_speed: Whether speed counts towards the verdict.
    """

    checks: Sequence[GateCheck]
    gates_speed: bool

    @property
    def verdict(self) -> Verdict:
        """One of "ok", "regression" and "inconclusive".

        It is never "ok" unless quality was tested, and speed too if that was asked for.
        """
        verdicts = {check.verdict for check in self.checks}
        if "regression" in verdicts:
            return "regression"
        return "inconclusive" if "inconclusive" in verdicts or self._untested() else "ok"

    @property
    def exit_code(self) -> int:
        """That of `scatterbench compare`: 0 if ok, 1 for a regression, 3 if inconclusive."""
        errors = {"regression": ScatterbenchError, "inconclusive": IncomparableError}
        return errors[self.verdict].exit_code if self.verdict in errors else 0

    @property
    def headline(self) -> str:
        """The verdict and a count of the checks, in a line."""
        counts = Counter(check.verdict for check in self.checks)
        tally = ", ".join(f"{counts[v]} {v}" for v in get_args(Verdict) if counts[v])
        opening = {"regression": "Failed", "inconclusive": "Could not decide", "ok": "Passed"}
        remarks = [f"Nothing could be compared in {kind}." for kind in self._untested()]
        ungated = [] if self.gates_speed else ["Speed was not gated."]
        return " ".join([f"{opening[self.verdict]}. Checks: {tally}.", *remarks, *ungated])

    def tables(self, passes: bool = True) -> list[Table]:
        """A table for each suite, worst first.

        Args:
            passes: False leaves only the checks that need attention.
        """
        shown = [check for check in self.checks if passes or check.is_notable]
        shown.sort(key=lambda check: get_args(Verdict).index(check.verdict))
        return [_table(group) for group in grouped(shown, lambda c: (c.suite, c.preset))]

    def markdown(self) -> str:
        """A summary for a pull request."""
        blocks = [
            f"## scatterbench compare\n\n**{self.headline}**\n",
            write_markdown(self.tables(passes=False)),
            "<details><summary>Every check</summary>\n",
            write_markdown(self.tables()),
            "</details>\n",
        ]
        return "\n".join(filter(None, blocks))

    def save_summary(self, path: str | Path, *, replace: bool = False) -> None:
        """Write `markdown()` to a file, or add it to GitHub's step summary.

        Args:
            path: The file to write.
            replace: Write over a file that is not an earlier summary.
        """
        path = Path(path)
        check_summary(path, replace)
        path.parent.mkdir(parents=True, exist_ok=True)
        # Written in place: a CI service may be watching this very file.
        mode = "a" if _is_step_summary(path) else "w"
        with path.open(mode, encoding="utf-8", newline="") as file:
            file.write("\n" * (path.stat().st_size > 0) + self.markdown())

    def json(self) -> str:
        """The verdict and every check, as `scatterbench compare --json` prints them."""
        document = {
            REPORT_KEY: "comparison",
            "format": FORMAT,
            "verdict": self.verdict,
            "exit_code": self.exit_code,
            "gates_speed": self.gates_speed,
            "checks": [asdict(check) for check in self.checks],
        }
        return json.dumps(document, indent=1, allow_nan=False) + "\n"

    def _untested(self) -> list[str]:
        tested = {check.kind for check in self.checks if check.p is not None}
        wanted = ("quality", "speed") if self.gates_speed else ("quality",)
        return [kind for kind in wanted if kind not in tested]


def check_summary(path: Path, replace: bool) -> None:
    if not _is_step_summary(path):
        check_output(path, ["", ".md", ".txt"], partial(has_form, SUMMARY_FORM), replace)


def _is_step_summary(path: Path) -> bool:
    """GitHub's page for a step, which all of that step's commands add to."""
    return path == Path(os.environ.get("GITHUB_STEP_SUMMARY", ""))


def _table(checks: Sequence[GateCheck]) -> Table:
    first, footnotes = checks[0], Footnotes()
    lines = [_line(check, footnotes) for check in checks]
    context = f"{first.preset} preset, {origin_in_words(first.origin)}"
    # An empty column can push the table past 80 characters, into a continuation with nothing in it.
    filled = [
        any(cell.text for cell in cells) for cells in zip(*(x.cells for x in lines), strict=True)
    ]
    columns, notes = list(compress(COLUMNS, filled)), footnotes.notes()
    lines = [replace(line, cells=list(compress(line.cells, filled))) for line in lines]
    return Table("gate", first.suite, f"Checks on {first.suite}", context, columns, lines, notes)


def _line(check: GateCheck, footnotes: Footnotes) -> Line:
    if check.kind == "speed":
        means = [_with_unit(rounded(v), " ms") for v in (check.baseline, check.candidate)]
        change = _with_unit(number(check.change, 1, sign="+"), "%")
        allowed = _with_unit(number(check.threshold, 1), "%")
    else:
        places = 2 if check.unit else 4
        means = [number(value, places) for value in (check.baseline, check.candidate)]
        change = _with_unit(number(check.change, places, sign="+"), check.unit and f" {check.unit}")
        allowed = number(check.threshold, places)
    p = Cell("<0.001", check.p) if check.p is not None and check.p < 0.001 else number(check.p, 3)
    failed = check.verdict == "regression"
    verdict = Cell(check.verdict, best=failed, mark=footnotes.mark(check.reason))
    cells = [Cell(check.method), Cell(check.name), verdict, change, *means, allowed, p]
    return Line(check.method, "failed" if failed else "method", cells)


def _with_unit(cell: Cell, unit: str) -> Cell:
    return replace(cell, text=cell.text and cell.text + unit)
