import pytest
from hypothesis import given
from hypothesis import strategies as st

import scatterbench as sb
from scatterbench.plugin.selector import Selector, spell_changes

OPTIONS = {
    "steps": sb.Option(10, quick=4, minimum=1),
    "rate": sb.Option(1e-4, smoke=0.5),
    "source": sb.Option("speckle", choices=("speckle", "noise")),
    "bias": sb.Option(True, quick=False),
}


def expand(text, preset="paper"):
    return Selector.parse(text).expand(OPTIONS, preset)


def test_presets_fall_back_from_smoke_to_quick_to_paper():
    assert expand("m", "smoke") == [{"steps": 4, "rate": 0.5, "source": "speckle", "bias": False}]


def test_a_grid_is_every_combination():
    points = [(p["steps"], p["source"]) for p in expand("m[ steps = 1|2, source=noise|speckle ]")]
    assert points == [(1, "noise"), (1, "speckle"), (2, "noise"), (2, "speckle")]


def test_brackets_in_a_path_are_not_options():
    assert Selector.parse("run [2]/net.py:Net[steps=1]") == Selector(
        "run [2]/net.py:Net", {"steps": ["1"]}
    )


@given(st.integers(1, 10**9), st.floats(allow_nan=False, allow_infinity=False), st.booleans())
def test_a_label_selects_the_same_values_again(steps, rate, bias):
    values = {"steps": steps, "rate": rate, "source": "noise", "bias": bias}
    assert expand("m" + spell_changes(values, OPTIONS, "paper")) == [values]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("m[step=1]", "'step'. Did you mean 'steps'"),
        ("m[source=nois]", "'nois'. Did you mean 'noise'"),
        ("m[steps=1.5]", "whole number"),
        ("m[steps=0]", "at least 1"),
        ("m[rate=nan]", "takes a number"),
        ("m[bias=2]", "value of bias"),
        ("m[steps]", "option=value"),
        ("m[steps=1,steps=2]", "each option once"),
        ("m[steps=1", "Cannot read"),
        ("", "Cannot read"),
        (f"m[steps={'1|' * 40}1,rate={'1|' * 40}1]", "more than 1,000"),
    ],
)
def test_bad_selectors_name_the_cause(text, message):
    with pytest.raises(sb.InputError, match=message):
        expand(text)


def test_a_training_aid_for_a_method_that_takes_no_steps_names_the_cause():
    with pytest.raises(sb.InputError, match="ema is for training in steps, and m takes none"):
        expand("m[ema=0.9]")
