"""What the lessons share, their answer-free copies, and whether they run outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import zipfile

import lessons
import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

# From googlecolab/backend-info. Colab's Python is 3.13, which is used if it is on the PATH.
COLAB = (
    "torch==2.11.* fastai==2.8.12 fastcore==2.2.35 ipywidgets==7.7.1 ipython==7.34.* numpy==2.1.3 "
    "pandas==2.2.3 scikit-learn==1.6.1 scipy==1.16.3 matplotlib==3.10.0 timm==1.0.30 ipykernel<7"
)


@pytest.mark.parametrize("path", lessons.LESSONS, ids=lambda path: path.stem)
def test_header_and_answers_are_in_step(path):
    lesson = nbformat.read(path, 4)
    assert lesson.cells == lessons.prepared(path, lessons.repository()).cells, "run `make export`"


@pytest.mark.parametrize("path", lessons.LESSONS, ids=lambda path: path.stem)
def test_a_lesson_has_all_its_parts(path):
    cells = nbformat.read(path, 4).cells
    text = "\n".join(cell.source for cell in cells)
    assert all(part in text for part in ("## Goals", "$$", "## Summary", "## Exercises", "## References"))
    assert len(lessons.answers(cells)) >= 4


def write_lesson(path, *texts):
    """A notebook of Markdown cells, bar those of `texts` that hold an equals sign."""
    cells = [(new_code_cell if "=" in text else new_markdown_cell)(text) for text in ("# Title", *texts)]
    nbformat.write(new_notebook(cells=cells), path)
    return path


def test_an_answer_runs_to_the_next_heading(tmp_path):
    texts = "### 1. Why?", "#### Answer", "# A comment\nx = 1", "Because.", "## References"
    cells = lessons.prepared(write_lesson(tmp_path / "a.ipynb", *texts), "").cells
    (answer,) = lessons.answers(cells)
    first, code, last = (cell.source for cell in cells[answer])
    assert first.startswith("<div") and code == texts[2] and last == "Because.\n\n</div>"


def test_an_answer_must_be_explained(tmp_path):
    with pytest.raises(ValueError, match="must end with Markdown"):
        lessons.prepared(write_lesson(tmp_path / "a.ipynb", "#### Answer", "x = 1"), "")


def test_one_setting_gives_the_badge_and_the_install_line():
    unset, given = (
        nbformat.writes(lessons.prepared(lessons.LESSONS[0], name)) for name in ("", "OWNER/NAME")
    )
    assert "github" not in unset and "curriculum_fa-*.whl" in unset
    assert "/github/OWNER/NAME/blob/colab/nbs/lessons/01_difficulty.ipynb" in given
    assert "git+https://github.com/OWNER/NAME" in given and ".whl" not in given


def test_handouts_have_no_answers(tmp_path):
    lessons.write_handouts(tmp_path / "handouts.zip")
    with zipfile.ZipFile(tmp_path / "handouts.zip") as archive:
        texts = [archive.read(name).decode() for name in archive.namelist() if name[0].isdigit()]
    assert len(texts) == len(lessons.LESSONS)
    assert all("# Your answer" in text and "Answer" not in text for text in texts)


def test_the_assignments_header_is_in_step():
    prepared = lessons.prepared(lessons.ASSIGNMENT, lessons.repository())
    assert nbformat.read(lessons.ASSIGNMENT, 4).cells == prepared.cells, "run `make export`"


def run_code(text):
    """Run the code cells of the notebook in `text`, bar the one that installs."""
    cells = nbformat.reads(text, 4).cells
    exec("\n".join(cell.source for cell in cells if cell.cell_type == "code" and cell.id != "install"), {})


def test_the_assignment_is_handed_out_unsolved(tmp_path):
    lessons.write_handouts(tmp_path / "handouts.zip")
    with zipfile.ZipFile(tmp_path / "handouts.zip") as archive:
        text = archive.read("assignment.ipynb").decode()
    assert "Solution" not in text and text.count("NotImplementedError") == 4
    with pytest.raises(NotImplementedError, match="Task 1"):
        run_code(text)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(
    "right, mistake, hint",
    [
        ("np.arange(1, n + 1) / n", "np.arange(n) / n", "The ranks are"),
        ("log_height - log_height.max()", "log_height", "Subtract the largest"),
        ("np.floor(ends + u)", "np.round(ends)", "Over all offsets"),
        ("transition[:, labels].T", "transition[labels]", "column of the matrix"),
        ("d.std(ddof=1)", "d.std()", "one less than the seeds"),
    ],
)
def test_the_assignments_checks_catch_a_usual_mistake(right, mistake, hint):
    with pytest.raises(AssertionError, match=hint):
        run_code(lessons.ASSIGNMENT.read_text("utf-8").replace(right, mistake))


@pytest.mark.slow
@pytest.mark.parametrize("versions", ["Colab's", "newest"])
def test_lessons_run_from_an_uploaded_wheel(versions, tmp_path):
    def call(*command):
        env = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "MPLBACKEND")}
        env["PATH"] = f"{tmp_path / 'env/bin'}{os.pathsep}{env['PATH']}"
        return subprocess.run(
            command, cwd=tmp_path, env=env, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    colab, python = versions == "Colab's", tmp_path / "env/bin/python"
    call(colab and shutil.which("python3.13") or sys.executable, "-m", "venv", "env")
    call(python, "-m", "pip", "install", "--quiet", "nbclient", *(COLAB.split() if colab else ["ipykernel"]))
    call(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", lessons.ROOT)
    before = set(call(python, "-m", "pip", "freeze").split())
    for path in lessons.LESSONS:
        nbformat.write(lessons.prepared(path, ""), tmp_path / path.name)
        call("jupyter-execute", path.name)
    after = call(python, "-m", "pip", "freeze")
    assert re.search(r"curriculum.fa @ file:", after) and before <= set(after.split())
