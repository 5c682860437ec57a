"""docs/claims.md draws verdicts from the committed results, so new rows must send us back to it."""

from functools import cache

import pytest

import scatterbench as sb
from support import ROOT

PAGE = " ".join((ROOT / "docs/claims.md").read_text().split())
OURS, RIVALS = "dynaflownet", ("pix2pix", "bbdm", "cyclegan")


@cache
def rows(suite):
    boards = sb.leaderboard(ROOT / "leaderboards/submitted" / suite).boards
    (quick,) = (board for board in boards if board.protocol.preset == "quick")
    return {row.name: row for row in quick.rows}


def mean(method, metric="psnr", subset="digits", suite="generalization"):
    return rows(suite)[method].mean(subset, metric)


def listed(figures):
    *most, last = (f"{figure:.2f}" for figure in figures)
    return f"{', '.join(most)} and {last} dB"


def mist_phrases():
    board = rows("generalization")
    drops = [board[rival].drop.psnr for rival in RIVALS]
    own_cv, *cvs = (board[name].summary("digits", "psnr").cv for name in (OURS, *RIVALS))
    seeds = (run.result.sets["digits"].summary["psnr"].mean for run in board[OURS].finished)
    yield f"| {mean(OURS):.2f} dB, with"
    yield f"{mean(OURS) - mean('speckle'):.2f} dB, of which"
    yield f"{mean('mean-image') - mean('speckle'):.1f} dB come with the mean"
    yield f"Above them by {listed(mean(OURS) - mean(rival) for rival in RIVALS)}"
    yield f"{mean(OURS, 'pcc'):.3f}, against {max(mean(r, 'pcc') for r in RIVALS):.3f}"
    yield f"{mean(OURS, 'ssim'):.3f}, below Pix2Pix's {mean('pix2pix', 'ssim'):.3f}"
    yield f"BBDM's {mean('bbdm', 'ssim'):.3f}"
    yield f"A to D give {listed(mean(f'ablation-{letter}') for letter in 'abcd')}"
    yield f"the whole gain is {mean(OURS) - mean('ablation-a'):.1f} dB"
    yield f"{board[OURS].drop.psnr:.2f} ± {board[OURS].drop.ci95:.2f} dB"
    yield f"{min(drops):.2f} to {max(drops):.2f} dB"
    yield f"black image loses {board['black'].drop.psnr:.2f} dB"
    yield f"{own_cv:.1f}%, against {min(cvs):.1f} to {max(cvs):.1f}%"
    yield f"three give {listed(seeds)}"
    yield f"steps give {listed([*(mean(f'{OURS}[steps={n}]') for n in (1, 2, 5)), mean(OURS)])}"
    yield f"from {mean(f'{OURS}[steps=1]', 'ssim'):.3f} to {mean(OURS, 'ssim'):.3f}"
    yield f"reaches {mean('glimpse'):.2f} dB"


def sequence_phrases():
    for subset, phrase in (("still", "to Glimpse on still"), ("moving", "on moving")):
        stream, single = (
            mean(m, "psnr", subset, "temporal") for m in ("glimpse-stream", "glimpse")
        )
        yield f"{stream - single:.1f} dB {phrase}"


@pytest.mark.parametrize("phrases", [mist_phrases, sequence_phrases])
def test_its_figures_are_those_of_the_committed_results(phrases):
    assert [phrase for phrase in phrases() if phrase not in PAGE] == []
