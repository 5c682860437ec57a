import copy

import pytest

import scatterbench as sb
from scatterbench.data.catalog import load_registry
from scatterbench.plugin.options import preset_values
from scatterbench.training.loading import load_target
from support import SQUARE

WITH_OPTIONS = "dynaflownet pix2pix cyclegan bbdm glimpse glimpse-stream ridge speckle-correlation"
WITH_OPTIONS += " unet nafnet mlp"


def test_values_are_attributes_and_survive_a_copy():
    values = sb.OptionValues({"width": sb.Option(64)}, {"width": 16})
    assert copy.deepcopy(values).width == 16


@pytest.mark.parametrize("name", WITH_OPTIONS.split())
def test_a_method_names_an_option_that_is_unknown_or_missing(name):
    spec = load_registry().methods[name]
    method, options = load_target(spec.target), preset_values(spec.options, "smoke")
    with pytest.raises(sb.InputError, match="widht"):
        method(SQUARE, **options, widht=3)
    missing, _ = options.popitem()
    with pytest.raises(sb.InputError, match=missing):
        method(SQUARE, **options)
