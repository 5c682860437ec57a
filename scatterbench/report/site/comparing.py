"""What the head-to-head page needs of a board. Its script picks from this, and computes nothing."""

from typing import Any

from scatterbench.ranking.board import Board, Machine, Row
from scatterbench.ranking.speed import speed_ranks
from scatterbench.report.figures import ONE_SEED, row_entry
from scatterbench.report.site.content import BoardPage, Site
from scatterbench.report.site.pictures import Strip
from scatterbench.report.site.words import Specs
from scatterbench.report.tables.cells import decimals, heading, short_name
from scatterbench.report.tables.table import number, one_line


def comparison(page: BoardPage, site: Site, specs: Specs) -> dict[str, Any]:
    board, metric = page.board, page.board.protocol.rank_by
    rows = [row for row in board.rows if row.ranks]
    speeds = {machine: speed_ranks(board.rows, machine) for machine in board.machines}

    def timing(row: Row, machine: Machine) -> dict[str, Any]:
        latency, rank = page.latency(row, machine), speeds[machine].get(row.name)
        return {
            "latency": latency.text + " (busy machine)" * bool(latency.mark),
            "rank": rank and {"place": rank.place, "ties": rank.ties},
        }

    def described(row: Row) -> dict[str, Any]:
        notes = [*row_entry(row, {}).remarks, *[ONE_SEED] * row.assumed_spread]
        notes += [f"Uses {', '.join(row.method.uses)}."] * bool(row.method.uses)
        notes += ["Designed by scatterbench's own authors."] * specs.is_ours(row)
        notes += ["A control."] * (row.method.role != "method")
        return {
            "name": one_line(row.name),
            "page": site.methods[row.name].file,
            "seeds": len(row.seeds),
            "notes": one_line(" ".join(notes)),
            "timings": [timing(row, machine) for machine in board.machines],
        }

    return {
        "metric": short_name(metric),
        "unit": board.metrics[metric].unit if metric in board.metrics else "",
        "machines": [str(machine) for machine in board.machines],
        "rows": [described(row) for row in rows],
        "sets": [_set(page, name, rows, specs) for name in board.protocol.sets],
    }


def _set(page: BoardPage, name: str, rows: list[Row], specs: Specs) -> dict[str, Any]:
    board, gallery = page.board, page.galleries.get(name)
    places = [row.ranks[name].place if name in row.ranks else None for row in rows]
    return {
        "name": name,
        "summary": specs.set(board.protocol, name),
        "places": places,
        "gaps": _gaps(board, name),
        "ties": [row.ranks[name].ties if name in row.ranks else () for row in rows],
        "means": [
            [
                heading(board, m),
                [number(row.mean(name, m), decimals(board, m)).text for row in rows],
            ]
            for m in board.metrics_of(name)
        ],
        "gallery": gallery
        and {
            "sequence": gallery.is_sequence,
            "index": gallery.index,
            "inputs": [_strip(strip) for strip in gallery.inputs],
            "strips": [_strip(gallery.strips.get(row.name)) for row in rows],
        },
    }


def _gaps(board: Board, name: str) -> list[list[str]]:
    """For each place, how far each lower place is behind it."""
    digits = decimals(board, board.protocol.rank_by)
    gaps: dict[str, list[str]] = {}
    for pair in (pair for pair in board.pairs if pair.set == name):
        gaps.setdefault(pair.first, []).append(number(abs(pair.difference), digits, pair.ci95).text)
    return list(gaps.values())


def _strip(strip: Strip | None) -> dict[str, Any] | None:
    if not strip:
        return None
    files = {"name": strip.name, "first": strip.first.file, "every": strip.every.file}
    return files | {"width": strip.width, "height": strip.height, "scores": strip.scores}
