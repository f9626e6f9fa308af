"""The sdist, the wheel that is built from it, and that wheel installed outside the checkout."""

import ast
import os
import re
import shutil
import subprocess
import sys
from configparser import ConfigParser
from importlib.metadata import distributions, packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
SETTINGS = ConfigParser()
SETTINGS.read(ROOT / "settings.ini", encoding="utf-8")
VERSION, REQUIREMENTS = SETTINGS["DEFAULT"]["version"], SETTINGS["DEFAULT"]["requirements"].split()


def contents(root):
    files = (path for path in (root / "curriculum_fa").rglob("*.*") if "__pycache__" not in path.parts)
    return {path.relative_to(root): path.read_bytes() for path in files}


def test_the_wheel_works_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"

    def call(*command):
        env = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True)

    # A copy, since a stale egg-info would bring in files that the settings leave out.
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "_docs", "build", "*.egg-info"))
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", "dist", source)
    assert (tmp_path / f"dist/curriculum_fa-{VERSION}.tar.gz").stat().st_size < 1_000_000
    wheel = f"dist/curriculum_fa-{VERSION}-py3-none-any.whl"
    call(sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", site, wheel)

    assert contents(site) == contents(ROOT)
    (installed,) = distributions(path=[str(site)])
    assert {file.parts[0] for file in installed.files} - {".."} == {  # Less the command
        "curriculum_fa",
        f"curriculum_fa-{VERSION}.dist-info",
    }
    assert installed.metadata["License-Expression"] == "Apache-2.0"
    assert installed.read_text("licenses/LICENSE") == (ROOT / "LICENSE").read_text("utf-8")
    assert {each for each in map(Requirement, installed.requires) if not each.marker} == set(
        map(Requirement, REQUIREMENTS)
    )

    assert call(site / "bin/curriculum-fa", "--version").split() == ["curriculum-fa", VERSION]
    script = "import curriculum_fa as c; print(c.__file__, len(c.load_corpus('sample')), sep='\\n')"
    home, sentences = call(sys.executable, "-c", script).splitlines()
    assert Path(home).is_relative_to(site) and int(sentences) > 1000


def test_every_library_that_is_imported_is_required():
    imported = set()
    for path in (ROOT / "curriculum_fa").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    owners = packages_distributions()
    imported.remove("sentence_transformers")  # The extra "text", which need not be installed
    used = {owners[name][0] for name in imported - {"curriculum_fa", *sys.stdlib_module_names}}
    assert set(map(canonicalize_name, used)) <= {Requirement(line).name for line in REQUIREMENTS}


def test_the_changelog_starts_with_this_version():
    assert re.search(r"^## (.+)", (ROOT / "CHANGELOG.md").read_text("utf-8"), re.MULTILINE)[1] == VERSION


def test_no_page_installs_the_package_by_name():
    # Until it is on PyPI, that name could be anyone's.
    for path in [*ROOT.glob("*.md"), *(ROOT / "nbs").rglob("*.ipynb")]:
        assert not re.search(r"pip install[-\w ]* ['\\\"]*curriculum.fa(?![-/])", path.read_text("utf-8")), (
            path
        )
