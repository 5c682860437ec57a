"""What the site's words mean. Those of methods, suites, sets and metrics come from their specs."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from scatterbench.plugin.options import Preset, Value
from scatterbench.plugin.registry import Registry
from scatterbench.plugin.specs import EACH_CHANNEL, MethodSpec, SuiteSpec
from scatterbench.plugin.variants import VALIDATION, spell_data
from scatterbench.protocol.result import Protocol
from scatterbench.ranking.board import PAIR_ALPHA, Board, Row
from scatterbench.ranking.namesakes import plain_name
from scatterbench.ranking.sweeps import Sweep

PRESETS = {
    "paper": "Networks and their training are at full size, which calls for a GPU.",
    "quick": "Networks are shrunk and their training is cut, so that a run takes minutes on two "
    "CPU cores. The order of the methods need not hold at full size.",
    "smoke": "A run of seconds on a few frames, to test the code. Its scores mean nothing.",
}
ORIGINS = {
    "simulated": "The medium and the frames are both computed. A real medium may differ.",
    "measured medium, computed frames": "The medium is real, and was measured once. The frames "
    "were then computed through that measurement, and not recorded by a camera.",
    "measured": "The frames were recorded by a camera.",
}
USES = {
    "augmentation": "It trains on altered or computed pairs as well as the given ones.",
    "history": "It sees the earlier frames of a sequence.",
    "clips": "It trains on short sequences.",
    "medium": "It is given a calibration of the medium.",
    "outside training": "It was trained outside scatterbench, on data that we cannot check.",
    EACH_CHANNEL: "It was written for grey frames, and is run on each colour channel.",
}
GENERAL = {
    "speckle": "What the camera records through the medium, and so a method's input.",
    "target": "The true picture, which a method should recover.",
    "suite": "A task: the data to train on, the sets to test on, and the metric to rank by.",
    "set": "Test images, which are kept apart from the training data.",
    "board": "The results of one suite, with the same preset and data.",
    "control": "A trivial answer, such as a black image. A method that does not beat the controls "
    "has shown nothing.",
    "tie": f"A test over objects and seeds cannot tell the two apart, at {PAIR_ALPHA:.0%} for each "
    "pair. They may still differ a little.",
    "seed": "One training, from its own random start. More seeds give firmer verdicts.",
    "latency": "The time to reconstruct one frame alone. 33 ms keeps up with video at 30 frames a "
    "second.",
    "by scatterbench": "The benchmark's own authors designed this method, and knew its data.",
}


@dataclass(frozen=True)
class Specs:
    """What the installed plugins say of results. It is empty where a plugin is missing."""

    registry: Registry

    def method(self, row: Row) -> MethodSpec | None:
        """None for a user's file, even if its class has the name of an installed method."""
        name, label = row.method.name, row.method.label
        spec = next((spec for spec in self.registry.methods if spec.name == name), None)
        return spec if label.partition("[")[0].partition(" ")[0] == name else None

    def is_ours(self, row: Row) -> bool:
        return bool((spec := self.method(row)) and spec.ours)

    def preset_changes(self, row: Row, preset: Preset) -> dict[str, tuple[Value, Value]]:
        """For each option that the preset changed in this row, its value here and at full size."""
        options = spec.options if (spec := self.method(row)) else {}
        return {
            name: (option.value(preset), option.value("paper"))
            for name, option in options.items()
            if row.method.options.get(name) == option.value(preset) != option.value("paper")
        }

    def metric(self, board: Board, name: str) -> str:
        summary = next((s.summary for s in self.registry.metrics if s.name == name), "")
        direction = f"{'Higher' if board.higher_is_better(name) else 'Lower'} is better."
        return f"{sentence(summary)} {direction}".strip()

    def place(self, protocol: Protocol) -> int:
        """Suites come in the order in which their plugins offer them."""
        suites, suite = list(self.registry.suites), self._suite(protocol)
        return suites.index(suite) if suite else len(suites)

    def suite(self, protocol: Protocol) -> str:
        suite = self._suite(protocol)
        return " ".join(
            [sentence(suite.summary if suite else ""), *self._changes(protocol)]
        ).strip()

    def set(self, protocol: Protocol, name: str) -> str:
        if protocol.suite.partition("[")[0].endswith(VALIDATION):
            return "Validation images, which are for tuning and not for reporting."
        sets = suite.sets if (suite := self._suite(protocol)) else ()
        summary = sentence(next((one.summary for one in sets if one.name == name), ""))
        changed = summary and (protocol.changes or protocol.trained_on)
        return f"In the unchanged suite: {summary}" if changed else summary

    def swept(self, sweep: Sweep) -> str:
        """What the sweep's option means."""
        used = {data.dataset for data in sweep.boards[0].protocol.sets.values()}
        options = (s.options.get(sweep.option) for s in self.registry.datasets if s.name in used)
        text = next((option.help for option in options if option), "")
        return sentence(f"{sweep.option}: {text}") if text and sweep.varies != "label" else ""

    def credits(self, protocol: Protocol) -> list[str]:
        used = {data.dataset for data in (*protocol.training, *protocol.sets.values())}
        cited = (spec.citation for spec in self.registry.datasets if spec.name in used)
        return list(dict.fromkeys(filter(None, cited)))

    def _suite(self, protocol: Protocol) -> SuiteSpec | None:
        name = plain_name(protocol.suite)
        return next((spec for spec in self.registry.suites if spec.name == name), None)

    def _changes(self, protocol: Protocol) -> Iterator[str]:
        if protocol.trained_on:
            yield f"The methods were trained on {protocol.trained_on}, and only tested here."
        for change in protocol.changes:
            where = "In training" if change.of == "trained_on" else "In this suite"
            value, default = spell_data(change.value), spell_data(change.default)
            yield f"{where}, {change.option} is {value} instead of {default}."


def run_command(protocol: Protocol) -> str:
    """The one that puts a visitor's class on this protocol's board."""
    words = ["scatterbench", "run", "--method", "network.py:Network", "--preset", protocol.preset]
    words += ["--suite", protocol.trained_on or protocol.suite]
    words += ["--test-on", protocol.suite] * bool(protocol.trained_on)
    words += ["--data-seed", str(protocol.data_seed)] * bool(protocol.data_seed)
    return shlex.join([*words, "--seed", "0", "--seed", "1", "--seed", "2"])


def sentence(text: str) -> str:
    return text if not text or text.endswith((".", "?", "!")) else f"{text}."
