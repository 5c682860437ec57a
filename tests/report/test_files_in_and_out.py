"""What the reports refuse to read or to write over, and how they fail."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import made_up
from scatterbench import InputError, leaderboard
from scatterbench.protocol.limits import MAX_GALLERY_BYTES, MAX_RESULT_BYTES
from support import ROOT, cli, start_cli, write

SUMMARY = ("compare", "baseline", "results", "--summary")


@pytest.fixture(autouse=True)
def _results():
    for folder in ("baseline", "results"):
        made_up.save(Path(folder), [made_up.result()], galleries=True)


@pytest.mark.parametrize(
    "command",
    [
        *(("leaderboard", "--out", f"a{s}") for s in (".tex", ".md", ".csv", ".json", ".txt", "")),
        (*SUMMARY, "a.md"),
    ],
)
def test_only_our_own_file_is_written_over(command):
    path = write(command[-1], "My paper\n")
    assert (cli(*command).exit_code, path.read_text()) == (2, "My paper\n")
    assert [cli(*command, "--replace").exit_code, cli(*command).exit_code] == [0, 0]
    ours = path.read_text()
    for mixed in (f"My paper\n\nAnd more\n{ours}", f"{ours}\nMy conclusion\n"):
        path.write_text(mixed)
        assert (cli(*command).exit_code, path.read_text()) == (2, mixed)


def test_a_committed_board_is_known_as_ours():
    Path("old.md").write_bytes((ROOT / "leaderboards/boards/generalization.md").read_bytes())
    assert leaderboard().save("old.md", "markdown").read_text() == leaderboard().render("markdown")


def test_an_unknown_suffix_is_refused():
    for command in (("leaderboard", "--out"), ("leaderboard", "--format=csv", "--out"), SUMMARY):
        assert "must end in" in cli(*command, "fig.pdf", "--replace").stderr
    assert not Path("fig.pdf").exists()


def test_a_home_page_is_replaced_only_when_asked():
    home = write("www/index.html", "Mine")
    with pytest.raises(InputError):
        leaderboard().save("www", "html")
    assert list(home.parent.iterdir()) == [home]
    assert cli("leaderboard", "--format", "html", "--out", "www", "--replace").exit_code == 0
    assert "Leaderboards" in home.read_text()


def test_githubs_step_summary_is_added_to(tmp_path, monkeypatch):
    page = write(tmp_path / "step_summary_1a2b", "# Written earlier in the step\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(page))
    assert cli(*SUMMARY, page).exit_code == 0
    assert page.read_text().startswith("# Written earlier in the step\n\n## scatterbench compare")


@pytest.mark.parametrize("command", [["leaderboard"], ["verify"], ["compare", "baseline"]])
def test_a_huge_or_deep_file_is_refused(command):
    with Path("results/odd.json").open("wb") as file:
        file.truncate(MAX_RESULT_BYTES + 1)
    outcome = cli(*command, "results")
    assert (outcome.exit_code, "past the limit of 256 MiB" in outcome.stderr) == (2, True)
    write("results/odd.json", "[" * 200_000)
    outcome = cli(*command, "results")
    assert (outcome.exit_code, "odd.json is damaged" in outcome.stderr) == (2, True)


def test_a_gallery_is_refused_by_the_size_that_it_would_unpack_to():
    with zipfile.ZipFile("results/fidelity/0.gallery.npz", "a") as archive:
        archive.writestr("more/reconstruction.npy", b"")
        archive.infolist()[-1].file_size = MAX_GALLERY_BYTES
    with pytest.raises(InputError, match="limit of 256 MiB for an unpacked gallery"):
        leaderboard().save("site", "html")


def test_a_terminal_without_utf_8_gets_its_table():
    process = start_cli("leaderboard", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert ("25.00" in process.communicate()[0], process.returncode) == (True, 0)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="Needs a device that is always full.")
def test_a_log_on_a_full_disk_is_not_a_regression():
    command = [sys.executable, "-m", "scatterbench", "compare", "baseline", "results"]
    with Path("/dev/full").open("w") as full:
        assert subprocess.run(command, stdout=full, stderr=full, check=False).returncode == 70


def test_a_closed_pipe_is_not_a_regression():
    process = start_cli("compare", "baseline", "results")
    process.stdout.close()
    with process.stderr:
        assert (process.stderr.read(), process.wait()) == ("", 141)
