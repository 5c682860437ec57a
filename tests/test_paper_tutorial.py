"""Runs docs/paper.md as written, but in the smoke preset and with one seed."""

import re
import shlex
from pathlib import Path

from support import ROOT, cli, write

PAGE = (ROOT / "docs/paper.md").read_text(encoding="utf-8").replace("\\\n", " ")


def test_a_network_becomes_tables_a_sweep_and_figures_in_ten_commands():
    [code] = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    write("mine.py", code)
    commands = re.findall(r"^scatterbench (.*)", PAGE, re.MULTILINE)
    assert len(commands) <= 10
    printed = ""
    for line in commands:
        words = shlex.split(line.replace("--seed 1 --seed 2", ""))
        outcome = cli(*words, *(["--preset", "smoke"] if words[0] == "run" else []))
        assert outcome.exit_code == 0, (line, outcome.output)
        printed += outcome.stdout
    assert re.search("ties with|is (better|worse) than", printed)
    tables = Path("tables.tex").read_text(encoding="utf-8")
    assert r"\label{tab:fidelity-quality-digits}" in tables and "by depth" in tables
    assert "Ours" in tables and "mine.Mine" not in tables
    for name in ("depth", "cases", "speed"):
        assert Path(f"{name}.pdf").read_bytes().startswith(b"%PDF")
