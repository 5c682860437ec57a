"""Two pages draw verdicts from the committed results, so new rows must send us back to them."""

import re
from functools import cache
from itertools import combinations

import pytest
from scipy.stats import spearmanr

import scatterbench as sb
from support import ROOT

FLOW, RIVALS = "dynaflownet", ("pix2pix", "bbdm", "cyclegan")
ABLATIONS = [f"ablation-{letter}" for letter in "abcd"]


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


@cache
def board(suite):
    boards = sb.leaderboard(ROOT / "leaderboards/submitted" / suite).boards
    (quick,) = (board for board in boards if board.protocol.preset == "quick")
    return quick


def rows(suite="generalization"):
    return {row.name: row for row in board(suite).rows}


def mean(method, metric="psnr", subset="digits", suite="generalization"):
    return rows(suite)[method].mean(subset, metric)


def pair(*names):
    pairs = (pair for pair in board("generalization").pairs if pair.set == "digits")
    return next(pair for pair in pairs if {pair.first, pair.second} == set(names))


def gap(*names):
    return f"{pair(*names).difference:.2f} ± {pair(*names).ci95:.2f} dB"


def listed(figures):
    *most, last = (f"{figure:.2f}" for figure in figures)
    return f"{', '.join(most)} and {last} dB"


def mist_phrases():
    found = rows()
    drops = [found[rival].drop.psnr for rival in RIVALS]
    own_cv, *cvs = (found[name].summary("digits", "psnr").cv for name in (FLOW, *RIVALS))
    seeds = [run.result.sets["digits"].summary["psnr"].mean for run in found["ablation-d"].finished]
    yield f"| {mean(FLOW):.2f} dB, with"
    yield f"{mean(FLOW) - mean('speckle'):.2f} dB, of which"
    yield f"{mean('mean-image') - mean('speckle'):.1f} dB come with the mean"
    yield f"Above them by {listed(mean(FLOW) - mean(rival) for rival in RIVALS)}"
    yield f"{mean(FLOW, 'pcc'):.3f}, against {max(mean(r, 'pcc') for r in RIVALS):.3f}"
    yield f"{mean(FLOW, 'ssim'):.3f}, below Pix2Pix's {mean('pix2pix', 'ssim'):.3f}"
    yield f"BBDM's {mean('bbdm', 'ssim'):.3f}"
    yield f"A to D give {listed(map(mean, ABLATIONS))}"
    yield f"the whole gain is {gap(FLOW, 'ablation-a')}"
    yield f"run from {min(seeds):.2f} to {max(seeds):.2f} dB"
    yield f"{found[FLOW].drop.psnr:.2f} ± {found[FLOW].drop.ci95:.2f} dB"
    yield f"{min(drops):.2f} to {max(drops):.2f} dB"
    yield f"black image loses {found['black'].drop.psnr:.2f} dB"
    yield f"{own_cv:.1f}% of its mean, against {min(cvs):.1f} to {max(cvs):.1f}%"
    yield f"steps give {listed([*(mean(f'{FLOW}[steps={n}]') for n in (1, 2, 5)), mean(FLOW)])}"
    yield f"from {mean(f'{FLOW}[steps=1]', 'ssim'):.3f} to {mean(FLOW, 'ssim'):.3f}"
    for name, word in (("nafnet", "Better"), ("unet", "Worse")):
        yield f"| {mean(name):.2f} | {mean(name, 'pcc'):.3f} | {word} by {gap(name, FLOW)}"


def sequence_phrases():
    for subset, phrase in (("still", "to [Glimpse]"), ("moving", "on moving")):
        stream, single = (
            mean(m, "psnr", subset, "temporal") for m in ("glimpse-stream", "glimpse")
        )
        yield f"{stream - single:.1f} dB {phrase}"


@pytest.mark.parametrize("phrases", [mist_phrases, sequence_phrases])
def test_the_claims_figures_are_those_of_the_committed_results(phrases):
    text = " ".join(page("claims.md").split())
    assert [phrase for phrase in phrases() if phrase not in text] == []


def test_the_claims_verdicts_are_the_boards():
    def winner(*names):
        return pair(*names).first if pair(*names).verdict == "better" else None

    assert not any(winner(*two) for two in combinations([*ABLATIONS, FLOW], 2))
    others = (*RIVALS, "unet", "nafnet")
    assert [winner(FLOW, other) for other in others] == [None, FLOW, FLOW, FLOW, "nafnet"]


def pccs(suite, subset):
    methods = (row for row in board(suite).rows if row.method.role == "method")
    return {row.name: row.mean(subset, "pcc") for row in methods if row.name not in ABLATIONS}


def measured_diffusers(column):
    lines = re.findall(r"^\| `([^`]+)` \| (\S+) ±.*?\|.*?\| (\S+) ±", page("real-speckle.md"), re.M)
    return {line[0]: float(line[column].replace("−", "-")) for line in lines}


@pytest.mark.parametrize(
    ("simulated", "measured"),
    [
        (("diffuser", "seen"), lambda: measured_diffusers(1)),
        (("diffuser", "unseen"), lambda: measured_diffusers(2)),
        (("fiber", "rho-1.0"), lambda: pccs("bent-fiber", "0um")),
        (("fiber", "rho-0.5"), lambda: pccs("bent-fiber", "70um")),
    ],
)
def test_the_rank_correlations_follow_from_the_scores(simulated, measured):
    first, second = pccs(*simulated), measured()
    both = sorted(first.keys() & second.keys())
    rho = spearmanr([first[name] for name in both], [second[name] for name in both]).statistic
    [line] = re.findall(
        rf"^\| `{simulated[0]}`, `{simulated[1]}` .*", page("real-speckle.md"), re.M
    )
    assert line.endswith(f"| {len(both)} | {rho:.2f} |")
