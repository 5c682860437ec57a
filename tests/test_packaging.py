import json
import os
import shutil
import site
import subprocess
import sys
import tomllib
import zipfile

from support import ROOT, cli

SOURCES = ("scatterbench", "plugins", "datasets")


def build_wheel(project, into):
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", "dist"]
    subprocess.run(command, cwd=project, check=True, capture_output=True)
    [wheel] = (project / "dist").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(into)
        return set(archive.namelist())


def test_the_wheel_holds_every_file_and_runs_the_main_job(tmp_path):
    project, installed = tmp_path / "project", tmp_path / "site-packages"
    for name in SOURCES:
        shutil.copytree(ROOT / name, project / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, project)
    files = [f.relative_to(project) for name in SOURCES for f in (project / name).rglob("*.*")]
    expected = {"/".join(f.parts if f.parts[0] == "scatterbench" else f.parts[1:]) for f in files}
    assert {name for name in build_wheel(project, installed) if "dist-info" not in name} == expected
    # -S leaves out the editable install, and keeps its libraries on the path.
    path = os.pathsep.join([str(installed), *site.getsitepackages()])
    command = "-S -m scatterbench run --method dynaflownet --preset smoke --json".split()  # noqa: SIM905
    ran = subprocess.run(
        [sys.executable, *command], env=os.environ | {"PYTHONPATH": path}, stdout=-1
    )
    assert json.loads(ran.stdout)[0]["status"] == "ok"


def test_a_new_plugin_builds_and_passes_its_own_test(tmp_path):
    assert cli("plugin", "new", "my-net", "--dir", "work").exit_code == 0
    project = tmp_path / "work/scatterbench-my-net"
    build_wheel(project, tmp_path / "installed")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "installed")}
    tested = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=project, env=environment)
    assert tested.returncode == 0
    for name, cause in (
        ("my-net", "exists"),
        ("ridge", "installed"),
        ("../up", "cannot be a name"),
    ):
        refused = cli("plugin", "new", name, "--dir", "work")
        assert (refused.exit_code, cause in refused.stderr) == (2, True)


def test_every_dependency_is_pinned_to_a_tested_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pinned = {
        line.split("==")[0].lower() for line in (ROOT / "constraints.txt").read_text().split()
    }
    assert {name.split(">=")[0] for name in project["dependencies"]} <= pinned
