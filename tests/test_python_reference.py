"""Holds the docstrings of the public API, and the page that is made from them, to the code."""

import dataclasses
import re
import runpy

import pytest

import scatterbench as sb
from support import ROOT

REFERENCE = runpy.run_path(str(ROOT / "docs/reference.py"))
NAMES = REFERENCE["public_names"]()
ITEMS = NAMES | {
    f"{name}.{method.name}": method
    for name, item in NAMES.items()
    for method in REFERENCE["methods"](item)
}
CODE = re.compile(r"```python\n(.*?)```", re.DOTALL)
EXAMPLES = {
    name: "\n".join(blocks)
    for name, item in ITEMS.items()
    if (blocks := CODE.findall("\n".join(map(REFERENCE["markdown"], REFERENCE["parsed"](item)))))
}


def described(item, kind):
    sections = (s for s in REFERENCE["parsed"](item) if s.kind.value == kind)
    return {row.name for section in sections for row in section.value if row.description}


def test_the_page_is_current():
    stored = REFERENCE["PYTHON_PAGE"].read_text("utf-8")
    assert stored == REFERENCE["python_page"](), "Run `make reference`."


def test_every_public_name_is_under_one_task():
    assert sorted(" ".join(REFERENCE["TASKS"].values()).split()) == sorted(sb.__all__)


@pytest.mark.parametrize("name", ITEMS)
def test_a_docstring_describes_each_argument_and_no_other(name):
    item, live = ITEMS[name], getattr(sb, name) if name in NAMES else None
    assert item.docstring
    attributes = described(item, "attributes")
    assert attributes <= {*item.all_members, *re.findall(r"self\.(\w+)", item.source)}
    if dataclasses.is_dataclass(live):
        fields = [field.name for field in dataclasses.fields(live)]
    else:
        fields = getattr(live, "_fields", None) or getattr(live, "model_fields", ())
    assert {field for field in fields if not field.startswith("_")} <= attributes
    arguments = {parameter.name for parameter in REFERENCE["parameters"](item)}
    assert described(item, "parameters") == arguments - set(fields)


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs_and_its_methods_conform(name, tmp_path):
    program = CODE.search(REFERENCE["PYTHON_OPENING"])[1] + EXAMPLES[name]
    names = {}
    exec(program, names)
    assert all(value.status == "ok" for value in names.values() if isinstance(value, sb.Run))
    for method in re.findall(r"^class (\w+)\(sb\.\w*Method\)", program, re.MULTILINE):
        (tmp_path / "example.py").write_text(program, "utf-8")
        sb.assert_conforms(f"{tmp_path / 'example.py'}:{method}")


def test_the_glossary_has_every_metric_and_control():
    glossary = (ROOT / "docs/glossary.md").read_text("utf-8")
    controls = [spec for spec in sb.list_specs("methods") if spec.role != "method"]
    for spec in (*sb.list_specs("metrics"), *controls):
        assert f"`{spec.name}`" in glossary
