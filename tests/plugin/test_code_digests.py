import pytest

from scatterbench.plugin.source import harness_digest, is_installed, source_of
from support import write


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
