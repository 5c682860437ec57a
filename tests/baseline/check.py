"""Holds each built-in method to its promise that its version rises whenever its scores move."""

from pathlib import Path

import click
import numpy as np

import scatterbench as sb

# The mean change in an image's score that rounding may explain: in dB, and for other metrics.
# docs/gate.md has what other CPUs were measured to do. Some trainings amplify it.
ROUNDING = (0.005, 0.0005)
SENSITIVE = {"pix2pix": (0.05, 0.015), "cyclegan": (0.4, 0.1), "unet": (0.2, 0.04)}


def read(folder: Path) -> dict[str, tuple[Path, sb.Result]]:
    results = {path: sb.load_result(path) for path in folder.glob("*/*.json")}
    return {result.method.label: (path, result) for path, result in results.items()}


def definitions(result: sb.Result) -> object:
    """What has to be raised for the scores to move."""
    metrics = {name: info.version for name, info in result.metrics.items()}
    return result.method.version, result.protocol, metrics


def moves(old: sb.Result, new: sb.Result) -> list[str]:
    """The scores that moved, up or down, with no new version of the method, data or metric."""
    if (old.method.version, old.protocol) != (new.method.version, new.protocol):
        return []
    decibels, otherwise = SENSITIVE.get(new.method.name, ROUNDING)
    found = []
    for name in new.protocol.sets:
        before, after = old.sets[name].scores, new.sets[name].scores
        for metric in (m for m in after if m in before):
            info, change = new.metrics[metric], np.subtract(after[metric], before[metric])
            moved = np.abs(change).mean() > (decibels if info.unit == "dB" else otherwise)
            if moved and info.version == old.metrics[metric].version:
                found.append(f"{metric} on {name} by {np.abs(change).mean():.4f} an image")
    return found


@click.command(help=__doc__)
@click.argument("fresh", type=click.Path(exists=True, path_type=Path))
@click.option("--baseline", type=Path, default=Path(__file__).parent)
@click.option("--update", is_flag=True, help="Put the results of new versions in the baseline.")
def main(fresh: Path, baseline: Path, update: bool) -> None:
    olds, news = read(baseline), read(fresh)
    problems, stale = [] if news else [f"{fresh} holds no results."], olds.keys() ^ news.keys()
    for label, (_, new) in sorted(news.items()):
        if new.error:
            problems.append(f"{label} failed: {new.error}")
        elif label in olds and (moved := moves(olds[label][1], new)):
            problems.append(f"{label} moved {moved[0]}. If that is meant, raise its version.")
        elif label in olds and definitions(olds[label][1]) != definitions(new):
            stale.add(label)
    if stale and not update:
        problems.append(f"The baseline is stale for {', '.join(sorted(stale))}: `make baseline`.")
    if problems:
        raise click.ClickException("\n".join(problems))
    # The other files stay, so that small moves cannot add up unseen.
    for label in stale:
        if label in olds:
            olds[label][0].unlink()
        if label in news:
            path, result = news[label]
            result.save(baseline / path.relative_to(fresh), packed=True)
    click.echo(f"{len(news) - len(stale & news.keys())} methods score as in the baseline.")
    if stale:
        click.echo(f"Updated {', '.join(sorted(stale))}.")


if __name__ == "__main__":
    main()
