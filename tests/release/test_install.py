"""The package as a user gets it: installed from a wheel or a git URL, and run far from this checkout.

Nothing is downloaded. Each new environment gets links to the packages that the installed metadata asks for, and to no
others, so a dependency that is not declared is missing there too.
"""

import json
import os
import subprocess
import sys
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
PACKAGES = ("spectral", "conic", "empirical")
THEORY = [
    "spectral-derive --process mess3(0.05,0.85) --plot beliefs.png",
    "conic-hmin --zeta 0.7 -0.5 --certificate proof.json --plot cone.png",
    "conic-hmin --verify proof.json",
    "conic-hmin --process noisy_cycle --layers 2",
    "conic-hmin --data tokens.txt",
    "conic-hmin --zeta a b --regions",
]
TRAIN = "empirical-validate --zeta 0.7 --width 4 --context 4 --steps 2 --heads 1 2 --seeds 1 --threads 2 --out run"
ANALYZE = "empirical-analyze run/models/model-h1-s0.safetensors --sequences 64 --out analysis"
UNITS = "empirical-units run/models/model-h2-s0.safetensors --sequences 64 --out units"


def link_requirements(distribution, extra, folder, seen):
    """Link into a folder what a distribution needs for one extra, and what that needs in turn."""
    for requirement in map(Requirement, distribution.requires or ()):
        if requirement.marker and not requirement.marker.evaluate({"extra": extra}):
            continue
        for its_extra in ("", *requirement.extras):
            if (requirement.name, its_extra) not in seen:
                seen.add((requirement.name, its_extra))
                link_distribution(metadata.distribution(requirement.name), its_extra, folder, seen)


def link_distribution(distribution, extra, folder, seen):
    folder.mkdir(exist_ok=True)
    for name in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
        if not (folder / name).exists():
            (folder / name).symlink_to(distribution.locate_file(name))
    link_requirements(distribution, extra, folder, seen)


class Environment:
    """An empty virtual environment, and a working folder beside it."""

    def __init__(self, folder):
        self.folder, self.scripts = folder, folder / "venv" / "bin"
        self.site = Path(sysconfig.get_path("purelib", "venv", {"base": folder / "venv"}))
        self.variables = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        venv.create(folder / "venv", symlinks=True)

    def pip(self, *words):
        builder = self.folder / "builder"
        link_distribution(metadata.distribution("hatchling"), "", builder, set())
        offline = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir"]
        command = [sys.executable, "-m", "pip", "--python", self.scripts / "python", *words, *offline]
        subprocess.run(command, check=True, cwd=self.folder, env=self.variables | {"PYTHONPATH": str(builder)})

    def add_requirements(self, extra):
        """Provide the installed package's requirements, and return that package."""
        (installed,) = metadata.distributions(name="conic-heads", path=[str(self.site)])
        link_requirements(installed, extra, self.site, set())
        return installed

    def run(self, line, status=0):
        program, *words = line.split()
        command = [self.scripts / program, *words]
        result = subprocess.run(command, cwd=self.folder, env=self.variables, capture_output=True, text=True)
        assert result.returncode == status, (line, result.stderr)
        return result


def package_files(root):
    found = (path for package in PACKAGES for path in (root / package).rglob("*"))
    return {path.relative_to(root) for path in found if path.is_file() and "__pycache__" not in path.parts}


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_every_command_runs_once_installed_and_the_theory_needs_no_torch(source, tmp_path):
    environment = Environment(tmp_path)
    if source == "wheel":
        environment.pip("wheel", ROOT)
        environment.pip("install", *tmp_path.glob("*.whl"))
        assert package_files(environment.site) == package_files(ROOT)
    elif (ROOT / ".git").exists():
        environment.pip("install", f"git+{ROOT.as_uri()}")
    else:
        pytest.skip("needs a git clone")

    commands = environment.add_requirements("").entry_points.names
    assert commands == {line.split()[0] for line in [*THEORY, TRAIN, ANALYZE, UNITS]}
    assert not (environment.site / "torch").exists()
    (tmp_path / "tokens.txt").write_text("".join(f"{n * n // 7 % 3} " for n in range(5000)))
    for line in THEORY:
        assert environment.run(line).stdout
    assert json.loads(environment.run("conic-hmin --zeta 0.3 -0.5 --json").stdout)["h_min"] == 3
    for line in (TRAIN, ANALYZE, UNITS):
        assert "install the extra conic-heads[empirical]" in environment.run(line, status=2).stderr

    environment.add_requirements("empirical")
    for line, folder in [(TRAIN, "run"), (ANALYZE, "analysis"), (UNITS, "units")]:
        environment.run(line)
        assert "<img" in (tmp_path / folder / "report.html").read_text("utf-8")
