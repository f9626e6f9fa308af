"""The committed package is what the notebooks export."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def modules(root):
    package = root / "curriculum_fa"
    return {str(path.relative_to(package)): path.read_text("utf-8") for path in package.rglob("*.py")}


def test_package_is_in_step_with_the_notebooks(tmp_path):
    shutil.copytree(ROOT / "nbs", tmp_path / "nbs")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    subprocess.run([Path(sys.executable).with_name("nbdev-export")], cwd=tmp_path, check=True)
    assert modules(tmp_path) == modules(ROOT), "run `make export`"


def test_readme_is_in_step_with_its_notebook():
    cells = json.loads((ROOT / "nbs/index.ipynb").read_text("utf-8"))["cells"]
    source = "\n".join(
        "".join(cell["source"]) for cell in cells[1:] if "#| hide" not in "".join(cell["source"])
    )
    source = re.sub(r"::: \{\.content-hidden.*?\n:::", "", source, flags=re.DOTALL)  # For the site alone
    # Quarto changes the layout, the links and the quotation marks, but every word must be there in order.
    words = re.findall(r"\w+", re.sub(r"^#\|.*|^```.*|\]\(.*?\)(\{.*?\})?", "", source, flags=re.MULTILINE))
    readme = iter(re.findall(r"\w+", (ROOT / "README.md").read_text("utf-8")))
    assert [word for word in words if word not in readme] == [], "run `make docs`"


def test_a_title_cell_holds_nothing_else():
    # The site would silently leave out whatever follows the title and its summary, bar Quarto's options.
    for path in (ROOT / "nbs").rglob("*.ipynb"):
        title = "".join(json.loads(path.read_text("utf-8"))["cells"][0]["source"])
        assert re.fullmatch(r"# .+\n\n> .+(\n(\n- [a-z-]+: \w+)+)?", title), path


def test_the_site_has_one_file_of_settings():
    # Some editors replace a link with a copy, and the site would then ignore the file at the top.
    assert (ROOT / "nbs/_quarto.yml").resolve() == (ROOT / "_quarto.yml").resolve()
