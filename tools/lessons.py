"""Writes what every lesson shares: the Colab badge, the install cell and the folding of answers.

    python tools/lessons.py [OWNER/NAME]

The badge and the install cell follow from that repository, by default the one in settings.ini. An answer runs
from a Markdown cell "#### Answer" to the next heading: code, a hidden check, and Markdown that explains it.
The assignment's solutions are hidden cells that start with the comment "# Solution".
"""

import re
import sys
import zipfile
from configparser import ConfigParser
from itertools import pairwise
from pathlib import Path

import nbformat

ROOT = Path(__file__).parents[1]
LESSONS = sorted((ROOT / "nbs/lessons").glob("[0-9]*.ipynb"))
ASSIGNMENT = ROOT / "nbs/lessons/assignment.ipynb"
NOTEBOOKS = [*LESSONS, ASSIGNMENT]

# Jupyter shows nothing of this element. Quarto makes it a closed box, with the heading as its title.
_OPEN, _HEADING, _CLOSE = '<div class="callout-note" collapse="true">\n\n', "#### Answer", "\n\n</div>"
_SOLUTION = "#| hide\n# Solution"
_INSTALL = """#| hide
# Installs curriculum-fa where it is missing, as in Colab.
import importlib.util
import subprocess
import sys
{imports}
if not importlib.util.find_spec("curriculum_fa"):
{find}
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", source], check=True)
    importlib.invalidate_caches()"""
_FIND_WHEEL = """    source = max(Path().glob("curriculum_fa-*.whl"), default=None)
    if source is None:
        raise FileNotFoundError("Upload the curriculum_fa wheel with the Files panel, and run this again.")"""


def repository() -> str:
    """OWNER/NAME on GitHub, or nothing."""
    settings = ConfigParser()
    settings.read(ROOT / "settings.ini", encoding="utf-8")
    return settings["DEFAULT"]["repository"]


def _colab_button(path: Path, repository: str) -> str:
    # The Pages workflow writes the branch `colab`, whose lessons know where to install from.
    address = f"https://colab.research.google.com/github/{repository}/blob/colab/nbs/lessons/{path.name}"
    # Styled text and not Colab's image, which the site would have to fetch from outside.
    return f'<a class="btn btn-primary" href="{address}">Open in Colab</a>'


def _header(path: Path, repository: str) -> list:
    if not repository:
        install = _INSTALL.format(imports="from pathlib import Path\n", find=_FIND_WHEEL)
        return [nbformat.v4.new_code_cell(install, id="install")]
    install = _INSTALL.format(imports="", find=f'    source = "git+https://github.com/{repository}"')
    return [
        nbformat.v4.new_markdown_cell(_colab_button(path, repository), id="badge"),
        nbformat.v4.new_code_cell(install, id="install"),
    ]


def answers(cells: list) -> list[slice]:
    """Where each answer lies among `cells`."""
    texts = [cell.source.removeprefix(_OPEN) if cell.cell_type == "markdown" else "" for cell in cells]
    headings = [at for at, text in enumerate(texts) if re.match("#+ ", text)]
    return [slice(*ends) for ends in pairwise([*headings, len(cells)]) if texts[ends[0]] == _HEADING]


def prepared(path: Path, repository: str):
    """The lesson at `path`, with its header and its answers as they should be."""
    lesson = nbformat.read(path, 4)
    title, *cells = [cell for cell in lesson.cells if cell.id not in ("badge", "install")]
    for answer in answers(cells):
        first, last = cells[answer][0], cells[answer][-1]
        if first is last or last.cell_type != "markdown":
            raise ValueError(f"In {path.name}, answer {first.id} must end with Markdown that explains it")
        first.source, last.source = _OPEN + _HEADING, last.source.removesuffix(_CLOSE) + _CLOSE
        first.metadata = nbformat.from_dict({"id": first.id, "jp-MarkdownHeadingCollapsed": True})
    folded = [cells[answer.start].id for answer in answers(cells)]
    if folded:  # Colab keeps the list with the notebook, where JupyterLab marks each heading
        lesson.metadata["colab"] = {"collapsed_sections": folded}
    lesson.cells = [title, *_header(path, repository), *cells]
    return lesson


def offer_download(lesson, path: Path, wheel: str, repository: str) -> None:
    """Start the site's page for `lesson` with its notebook, and how to run that."""
    buttons = [
        f'<a class="btn btn-primary" href="../notebooks/{path.name}" download>Download the notebook</a>',
        _colab_button(path, repository) if repository else "",
    ]
    text = (
        f'Put the notebook and <a href="../{wheel}" download>the wheel</a> in one folder for Jupyter '
        "(Python 3.11 or later), or upload both to Colab. Then run every cell: the first installs the wheel."
    )
    offer = nbformat.v4.new_markdown_cell(f"::: run-it\n{' '.join(buttons)}\n\n{text}\n:::", id="run-it")
    title, *cells = [cell for cell in lesson.cells if cell.id != "badge"]
    lesson.cells = [title, offer, *cells]


def for_students(path: Path):
    """The notebook at `path`, to install from a wheel, with no output and no solution to the assignment."""
    lesson = prepared(path, "")
    lesson.cells = [cell for cell in lesson.cells if not cell.source.startswith(_SOLUTION)]
    for cell in lesson.cells:
        if cell.cell_type == "code":
            cell.outputs = []
    return lesson


def write_handouts(path: Path, *others: Path) -> None:
    """A zip of the students' notebooks with every answer left blank, and of `others`."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for lesson_path in NOTEBOOKS:
            lesson = for_students(lesson_path)
            for answer in reversed(answers(lesson.cells)):
                blank = nbformat.v4.new_code_cell("# Your answer", id=lesson.cells[answer.start].id)
                lesson.cells[answer] = [blank]
            lesson.metadata.pop("colab", None)
            archive.writestr(lesson_path.name, nbformat.writes(lesson))
        for other in others:
            archive.write(other, other.name)


if __name__ == "__main__":
    name = sys.argv[1] if sys.argv[1:] else repository()
    for lesson_path in NOTEBOOKS:
        nbformat.write(prepared(lesson_path, name), lesson_path)
