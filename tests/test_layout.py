from collections import Counter

from support import ROOT


def test_no_folder_of_the_harness_but_the_command_lines_has_over_14_modules():
    harness = ROOT / "scatterbench"
    counts = Counter(file.parent for file in harness.rglob("*.py"))
    del counts[harness / "cli"]
    assert max(counts.values()) <= 14, counts.most_common(1)
