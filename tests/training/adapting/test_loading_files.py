"""A file's neighbours, its arguments and its errors."""

import shutil
import sys
from pathlib import Path

import pytest
from torch import nn

import scatterbench as sb
from scatterbench.plugin.selector import Selector, spell_changes
from scatterbench.plugin.source import importing_afresh, source_of
from scatterbench.training.loading import declared_options, factory, load_target
from support import SQUARE, cli, needs_posix, run_toy, write

NETWORK = """
import torch
from torch import nn
{top}
class Net(nn.Module):
    def __init__(self{arguments}):
        super().__init__()
        self.layer = nn.Conv2d({channels}, 3, padding=1)

    def forward(self, x):
        return {output}
"""


def network(top="", arguments="", channels="1, 1", output="self.layer(x)"):
    write("network.py", NETWORK.format(**locals()))
    return "network.py:Net"


def value_of(target):
    path = list(sys.path)
    try:
        with importing_afresh(["models", "utils", "parts", "unet", "src"]):
            source = source_of(target)
            value = load_target(target)
            assert source_of(target) == source
            return value
    finally:
        sys.path[:] = path


@pytest.mark.parametrize("package", [False, True])
@pytest.mark.parametrize(
    ("folder", "line", "files"),
    [
        ("models", "from models.parts import x", {"models/parts.py": "x = 7"}),
        ("models", "from models import parts; x = parts.x", {"models/parts.py": "x = 7"}),
        ("models", "from .parts import x", {"models/parts.py": "x = 7"}),
        ("models", "from . import parts; x = parts.x", {"models/parts.py": "x = 7"}),
        ("models", "from parts import x", {"models/parts.py": "x = 7"}),
        ("models", "from utils import x", {"utils.py": "x = 7"}),
        ("models", "from utils.io import x", {"utils/io.py": "x = 7"}),
        ("models", "from ..utils import x", {"utils.py": "x = 7"}),
        ("unet", "from unet.parts import x", {"unet/parts.py": "x = 7"}),
        ("code", "from .parts import x", {"code/parts.py": "x = 7"}),
        ("src/models", "from src.models.parts import x", {"src/models/parts.py": "x = 7"}),
        ("models", "from .a import x", {"models/a.py": "from utils import x", "utils.py": "x = 7"}),
        (
            "models",
            "import models.parts; from utils import x",
            {"models/parts.py": "", "models/utils.py": "x = 0", "utils.py": "x = 7"},
        ),
        ("models", "import numpy; x = numpy.int8(7)", {"../numpy.py": "raise SystemExit"}),
    ],
)
def test_neighbours_import_in_place_and_from_a_copy(tmp_path, package, folder, line, files):
    repository = tmp_path / "repository"
    for name, text in {**files, **({f"{folder}/__init__.py": ""} if package else {})}.items():
        write(repository / name, text)
    target = f"{write(repository / folder / 'unet.py', line)}:x"
    assert value_of(target) == 7
    source = source_of(target)
    for name, file in source.files.items():
        write(tmp_path / "copy" / name, file.read_text())
    shutil.rmtree(repository)
    assert value_of(f"{tmp_path}/copy/{target.removeprefix(f'{source.root}/')}") == 7


@pytest.mark.parametrize("boundary", ["repository", "shared folder"])
@needs_posix
def test_neighbours_are_not_sought_past_a_boundary(tmp_path, boundary):
    write("outer/utils.py", "x = 7")
    file = write(tmp_path / "outer/inner/net.py", "from utils import x")
    Path("outer/inner/.git").mkdir() if boundary == "repository" else Path("outer").chmod(0o1777)
    with pytest.raises(ModuleNotFoundError):
        value_of(f"{file}:x")


def test_another_methods_stored_code_is_no_neighbour(tmp_path, empty_cache, monkeypatch):
    stored = empty_cache / "weights/key/code"
    write(stored / "models/__init__.py", "")
    write(stored / "models/parts.py", "x = 0")
    monkeypatch.setattr(sys, "path", [*sys.path, str(stored)])
    parts = write(tmp_path / "models/parts.py", "x = 7")
    target = f"{write(tmp_path / 'models/unet.py', 'from models.parts import x')}:x"
    assert source_of(target).files["models/parts.py"] == parts
    assert value_of(target) == 7


def test_a_file_does_not_see_our_command_line(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["scatterbench", "plugin", "check"])
    parse = "__import__('argparse').ArgumentParser().parse_args()"
    network(top=parse, channels=f"{parse} and 1, 1")
    assert factory(load_target(f"{tmp_path}/network.py:Net"), {})(SQUARE).network.layer
    assert sys.argv == ["scatterbench", "plugin", "check"]


def received(needed, sizes=(1, 2), norm=None, name="a", bias=True, dropout=0):
    module = nn.Identity()
    module.arguments = locals()
    return module


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("needed", "3", 3),
        ("needed", "1e-3", 0.001),
        ("needed", "True", True),
        ("needed", "false", False),
        ("needed", "relu", "relu"),
        ("needed", "'64'", "64"),
        ("needed", "weights/a.pt", "weights/a.pt"),
        ("needed", "None", None),
        ("needed", "[8, 16]", [8, 16]),
        ("needed", "[[1,2],(relu,none)]", [[1, 2], ("relu", None)]),
        ("needed", "{width:4,on:true}", {"width": 4, "on": True}),
        ("sizes", "(3,4)", (3, 4)),
        ("norm", "batch", "batch"),
        ("name", "None", "None"),
        ("bias", "False", False),
        ("dropout", "0.5", 0.5),
    ],
)
def test_arguments_arrive_as_written_and_the_label_selects_them_again(name, text, value):
    options, given = declared_options(received), {"needed": "1", name: text}
    selector = Selector.parse(f"m[{','.join(map('='.join, given.items()))}]")
    [values] = selector.expand(options, "smoke")
    label = "m" + spell_changes(values, options, "smoke")
    assert Selector.parse(label).expand(options, "smoke") == [values]
    arguments = factory(received, values)(SQUARE).network.arguments
    expected = {"needed": 1, "sizes": (1, 2), "norm": None, name: value}
    assert repr({key: arguments[key] for key in expected}) == repr(expected)


def test_lists_make_a_grid_and_defaults_stay_out_of_the_row():
    points = Selector.parse("m[needed=[1,2]|[3]]").expand(declared_options(received), "smoke")
    assert [point["needed"] for point in points] == ["[1, 2]", "[3]"]
    assert not {"sizes", "norm"} & points[0].keys()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("m", r"add \[needed=\.\.\.\]"),
        ("m[needed=1,2]", "brackets around a list"),
        ("m[needed=[print(1)]]", "takes a value such as"),
        ("m[needed=]", "takes a value such as"),
    ],
)
def test_a_missing_or_unreadable_argument_is_named(text, message):
    with pytest.raises(sb.InputError, match=message):
        Selector.parse(text).expand(declared_options(received), "smoke")


def test_a_packaged_network_takes_lists_and_is_adapted(toy, install):
    specs = """
        import scatterbench as sb

        @sb.hookimpl
        def scatterbench_methods():
            options = {"sizes": sb.Option((9, 9), smoke=(3, 2))}
            return [sb.MethodSpec(name="boxed", target="boxed.net:Net", options=options)]
    """
    install(
        "boxed",
        __init__=specs,
        net=NETWORK.format(top="", arguments=", sizes", channels="*sizes", output="self.layer(x)"),
    )
    assert "channel 1 of the network's 2" in run_toy("boxed[output_channel=1]")[0].result.notes[1]


@pytest.mark.parametrize(
    ("parts", "options"),
    [
        ({"top": "import argparse; argparse.ArgumentParser().parse_args()"}, ""),
        ({"arguments": ", channels", "channels": "channels, channels"}, "[channels=1]"),
        ({"arguments": ", *args, **kwargs"}, ""),
        ({"channels": "3, 3"}, ""),
        ({"channels": "1, 2", "output": "self.layer(x).softmax(1)"}, ""),
        ({"output": "self.layer(x), x"}, ""),
        ({"output": "self.layer(x) + nn.Upsample(scale_factor=4)(nn.MaxPool2d(4)(x))"}, ""),
    ],
    ids=["argparse", "required", "kwargs", "colour", "softmax", "tuple", "multiple"],
)
def test_it_passes_the_checks_unchanged(parts, options):
    sb.assert_conforms(network(**parts) + options)


def test_a_network_that_stretches_by_its_batch_gets_a_failed_row(toy):
    method = network(output="((y := self.layer(x)) - y.min()) / (y.max() - y.min())")
    assert "other frames in its batch" in run_toy(method)[0].result.error


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({"top": "import not_installed_here"}, "Install it"),
        ({"top": "raise SystemExit(2)"}, "given no command line"),
        ({"output": "self.layer(x) + nowhere"}, "NameError"),
        ({"output": "self.forward()"}, "the speckle alone"),
        ({"channels": "4, 1"}, "set its input"),
    ],
)
def test_an_error_shows_its_remedy_and_only_the_users_frames(parts, words):
    outcome = cli("plugin", "check", network(**parts))
    assert outcome.exit_code == 1
    assert words in outcome.stdout.splitlines()[-1]
    files = [line for line in outcome.stdout.splitlines() if line.lstrip().startswith("File")]
    assert files
    assert all("network.py" in line for line in files)
