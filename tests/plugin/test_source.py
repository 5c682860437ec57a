import pytest

from scatterbench.plugin.source import harness_digest, is_installed, source_of
from support import write


def test_a_file_brings_what_it_imports_and_nothing_else(tmp_path):
    write("net.py", "import numpy, os\ndef later():\n    from blocks.conv import thing")
    write("blocks/conv.py", "import deep")
    write("deep.py", "")
    write("unrelated.py", "def broken(:")
    source = source_of(f"{tmp_path}/net.py:Net")
    assert set(source.files) == {"net.py", "blocks/conv.py", "deep.py"}
    assert set(source.libraries) == {"numpy"}
    write("deep.py", "edited = True")
    assert source_of(f"{tmp_path}/net.py:Net").key != source.key


def test_a_copy_in_another_folder_has_the_same_key(tmp_path):
    keys = {source_of(f"{write(tmp_path / d / 'net.py', 'x = 1')}:Net").key for d in "ab"}
    assert len(keys) == 1


def test_a_plugin_brings_the_plugins_that_it_imports():
    packages = {name.split("/")[0] for name in source_of("scatterbench_pix2pix.method:X").files}
    assert packages == {"scatterbench_pix2pix", "scatterbench_gan"}


def test_reinstalling_a_library_under_the_same_version_changes_the_key(tmp_path, monkeypatch):
    write("net.py", "import lab_tools")
    keys = set()
    for number in range(2):
        site = tmp_path / str(number) / "site-packages"
        write(site / "lab_tools/__init__.py", "")
        write(site / "tools-1.0.dist-info/RECORD", f"lab_tools/__init__.py,sha256={number},0\n")
        monkeypatch.syspath_prepend(site)
        keys.add(source_of(f"{tmp_path}/net.py:Net").key)
    assert len(keys) == 2


def test_a_key_that_lists_a_missing_file_fails():
    with pytest.raises(LookupError, match=r"moved\.py"):
        harness_digest("cache.py", "moved.py")


def test_comments_docstrings_and_layout_are_no_part_of_a_key(tmp_path):
    texts = (
        "def f(a): return a",
        'def f(a):\n  """Why."""\n  return (a)  # So.',
        "def f(b): return b",
    )
    first, second, third = (source_of(f"{write(tmp_path / 'f.py', text)}:f").key for text in texts)
    assert first == second != third


def test_a_library_is_known_by_its_record_outside_site_packages(tmp_path, monkeypatch):
    library, own = (
        write(tmp_path / f"target/{name}/__init__.py", "") for name in ("tools", "mine")
    )
    write(tmp_path / "target/tools-1.dist-info/RECORD", "tools/__init__.py,sha256=0,0\n")
    monkeypatch.syspath_prepend(tmp_path / "target")
    source = source_of(f"{write(tmp_path / 'net.py', 'import tools, mine')}:Net")
    assert (set(source.libraries), is_installed(library), is_installed(own)) == (
        {"tools"},
        True,
        False,
    )
