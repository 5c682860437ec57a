"""Boards from 300 made-up results: the time as text and as a site, and the heaviest page."""

import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import made_up

# The suites, methods and seeds. Each set has 1,400 images.
SHAPES = [
    (("fidelity", "generalization", "temporal", "fiber"), 25, 3),
    (("generalization", "temporal"), 150, 1),
]


def timed(*words: str | Path) -> str:
    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    began, before = time.perf_counter(), used()
    command = [sys.executable, "-m", "scatterbench", "leaderboard", *words]
    subprocess.run(command, check=True, capture_output=True)
    return f"{time.perf_counter() - began:.1f} s ({used() - before:.1f} s of CPU)"


def megabytes(page: Path) -> float:
    """With the pictures that it loads as it opens."""
    pictures = set(re.findall(r'<img src="([^"]+)"', page.read_text("utf-8")))
    return sum(path.stat().st_size for path in (page, *map(page.parent.joinpath, pictures))) / 1e6


for suites, methods, seeds in SHAPES:
    with tempfile.TemporaryDirectory() as name:
        results, site = Path(name, "results"), Path(name, "site")
        made = (
            made_up.result(
                f"net-{n}", 20 + 8 * n / methods, suite=suite, seed=seed, n=1400, latency=1 + n % 23
            )
            for suite in suites
            for n in range(methods)
            for seed in range(seeds)
        )
        made_up.save(results, made, galleries=True)
        print(f"{len(suites)} boards of {methods} methods, with {seeds} seed{'s' * (seeds > 1)}")
        print(f"  As text: {timed(results)}")
        print(f"  As a site: {timed(results, '--format', 'html', '--out', site)}")
        print(f"  The heaviest page: {max(map(megabytes, site.glob('*.html'))):.2f} MB", flush=True)
