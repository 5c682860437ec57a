"""Tables for a paper. They need only the package booktabs, and compile with pdflatex."""

import re
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Iterable

from scatterbench.report.tables.table import WIDEST_TEXT, Cell, Line, Table, one_line, wrappable

# The characters that fit across the standard article class at \footnotesize.
WIDTH = 80
# LaTeX gives up on a long run of floats with no text between them.
TABLES_AT_ONCE = 12
LINES_A_PAGE = 45
COMMANDS = {
    **{c: f"\\{c}" for c in "&%$#_{}"},
    **{c: f"{{{c}}}" for c in "[]*`"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "≥": r"$\geq$",
    "−": "$-$",
    "–": r"\textendash{}",
    "†": r"$\dagger$",
}
ACCENTS = {"\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0308": '"', "\u030c": "v"}
LATEX_FORM = (
    r"% Needs \\usepackage\{booktabs\}\.\n"
    r"(?:\n|\\clearpage\n|\\begin\{table\}\[!htbp\]\n(?:.+\n)+?\\end\{table\}\n)*+"
)


def write_latex(tables: Iterable[Table]) -> str:
    labels = Counter[str]()
    parts = [page for t in tables for part in t.split(WIDTH) for page in _pages(part, labels)]
    runs = ("\n".join(parts[i : i + TABLES_AT_ONCE]) for i in range(0, len(parts), TABLES_AT_ONCE))
    return "% Needs \\usepackage{booktabs}.\n\n" + "\n\\clearpage\n\n".join(runs)


def escape(text: str) -> str:
    return "".join(map(_character, one_line(text))).replace("--", "-{}-")


def _character(character: str) -> str:
    if character in COMMANDS or character.isascii():
        return COMMANDS.get(character, character)
    parts = unicodedata.normalize("NFD", character)
    letter, accent = parts[0], parts[1:]
    if letter.isascii() and letter.isalpha() and accent in ACCENTS:
        return f"\\{ACCENTS[accent]}{{{letter}}}"
    # pdflatex stops at a character that its fonts lack.
    return f"(U+{ord(character):04X})"


def _label(table: Table, used: Counter[str]) -> str:
    """As in tab:fidelity-quality-digits. Later tables that would share one get :2, :3 and so on."""
    suite = table.context.removeprefix("ours: ").partition(" preset")[0].rpartition(", ")[0]
    subject = "" if table.kind == "speed" else table.subject
    label = "-".join(re.findall(r"[A-Za-z0-9.]+", f"{suite} {table.kind} {subject}"))
    used[label] += 1
    return f"tab:{label}:{used[label]}" if used[label] > 1 else f"tab:{label}"


def _pages(table: Table, labels: Counter[str]) -> Iterable[str]:
    alignment = "".join("r" if column.numeric else "l" for column in table.columns)
    sized = zip(table.columns, table.widths(), strict=True)
    headings = (_stacked(column.heading, width, column.numeric) for column, width in sized)
    head = " & ".join(headings) + r" \\"
    notes = " ".join(map(escape, table.notes))
    for start in range(0, len(table.lines), LINES_A_PAGE):
        lines = table.lines[start : start + LINES_A_PAGE]
        yield "\n".join(
            [
                r"\begin{table}[!htbp]",
                r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
                rf"\caption{{{escape(table.title)} ({escape(table.context)}).}}\smallskip",
                rf"\label{{{_label(table, labels)}}}",
                rf"\begin{{tabular}}{{{alignment}}}",
                r"\toprule",
                head,
                r"\midrule",
                *(" & ".join(_cell(c, line) for c in line.cells) + r" \\" for line in lines),
                r"\bottomrule",
                r"\end{tabular}",
                *([rf"\par\smallskip\parbox{{\linewidth}}{{\scriptsize {notes}}}"] * bool(notes)),
                "\\end{table}\n",
            ]
        )


def _stacked(text: str, width: int, numeric: bool) -> str:
    lines = [escape(line) for line in textwrap.wrap(text, max(width, 1))]
    if len(lines) < 2:
        return "".join(lines)
    return rf"\shortstack[{'r' if numeric else 'l'}]{{" + r"\\".join(lines) + "}"


def _cell(cell: Cell, line: Line) -> str:
    if cell.value is None:
        text = _stacked(wrappable(cell.text), WIDEST_TEXT, numeric=False)
    else:
        text = escape(cell.text.replace("-", "−"))
    if text and (cell.best or line.kind == "quoted"):
        text = rf"\textbf{{{text}}}" if cell.best else rf"\textit{{{text}}}"
    return text + (rf"\rlap{{\textsuperscript{{{escape(cell.mark)}}}}}" if cell.mark else "")
