import json

import pytest

from support import cli

OFFERS = """
import scatterbench as sb
print("Plugins may print.")

@sb.hookimpl
def {hook}():
    return {specs}
"""
SPEC = "[sb.MethodSpec(name='{}', target='extra.code:Missing')]"


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("def broken(:", "SyntaxError"),
        ("import not_installed", "not_installed"),
        ("raise SystemExit(3)", "SystemExit"),
        (OFFERS.format(hook="scatterbench_methods", specs="1 / 0"), "ZeroDivisionError"),
        (OFFERS.format(hook="scatterbench_method", specs="[]"), "unknown hook"),
        (OFFERS.format(hook="scatterbench_methods", specs="['name']"), "must return MethodSpecs"),
        (OFFERS.format(hook="scatterbench_methods", specs=SPEC.format("../x")), "cannot be a name"),
    ],
)
def test_a_broken_plugin_breaks_only_itself(install, code, cause):
    from scatterbench.data.catalog import load_registry

    install("extra", __init__=code)
    listed = cli("list", "methods", "--json")
    assert "dynaflownet" in [spec["name"] for spec in json.loads(listed.stdout)]
    errors = {plugin.name: plugin.error for plugin in load_registry().plugins if plugin.error}
    assert list(errors) == ["extra"]
    assert cause in errors["extra"]
    assert "failed to load: extra" in cli("run", "--method", "its-method").stderr


def test_a_name_claimed_twice_is_an_error_to_use(install):
    install("extra", __init__=OFFERS.format(hook="scatterbench_methods", specs=SPEC.format("bbdm")))
    refused = cli("run", "--method", "bbdm")
    assert refused.exit_code == 2
    assert "by the plugins bbdm and extra" in refused.stderr


def test_doctor_finds_code_that_does_not_load(install):
    specs = OFFERS.format(hook="scatterbench_methods", specs=SPEC.format("mine"))
    install("extra", __init__=specs, code="def broken(:")
    outcome = cli("doctor", "--json")
    report = json.loads(outcome.stdout)
    assert outcome.exit_code == 1
    assert [p["name"] for p in report["plugins"] if p["error"]] == ["extra"]
    assert "torch" in report["versions"]
