import pytest

import scatterbench as sb
from support import cli, write


@pytest.mark.parametrize("spec", sb.list_specs("methods"), ids=lambda spec: spec.name)
def test_every_built_in_method_conforms(spec):
    sb.assert_conforms(spec.name + ("[train_steps=2]" if "train_steps" in spec.options else ""))


@pytest.mark.parametrize(
    ("name", "check"),
    [
        ("WrongShape", "shapes"),
        ("TooFew", "shapes"),
        ("Counting", "shapes"),
        ("NotANumberOnBlack", "finite output"),
        ("Unseeded", "repeatable"),
        ("Forgetful", "saves and loads"),
        ("Coupled", "independent of the batch"),
        ("InPlace", "inputs untouched"),
        ("Killed", "runs"),
    ],
)
def test_each_check_can_fail(toy, name, check):
    failed = [c.name for c in sb.check_method(f"methods.py:{name}") if c.problem]
    assert failed == [check] or (name == "Unseeded" and failed[0] == check)


def test_an_output_from_minus_one_to_one_fails(toy):
    write(
        "signed.py",
        "import torch\nclass Net(torch.nn.Module):\n forward = lambda _, x: 2 * x - 1.2",
    )
    assert [c.name for c in sb.check_method("signed.py:Net", "toy") if c.problem] == [
        "on the targets' scale"
    ]


def test_the_command_and_the_pytest_helper_report_a_failure(toy):
    assert cli("plugin", "check", "methods.py:Net").exit_code == 0
    outcome = cli("plugin", "check", "methods.py:Coupled")
    assert (outcome.exit_code, outcome.stdout.count("FAIL")) == (1, 1)
    with pytest.raises(AssertionError, match="other frames in its batch"):
        sb.assert_conforms("methods.py:Coupled")
