"""Runs the notebooks, and turns what they printed into the site and the README.

    python tools/pages.py run [--slow]    tests every notebook, on a copy under build/ that keeps the outputs
    python tools/pages.py render          writes _docs/ from that copy
    python tools/pages.py readme          writes README.md, after `render`
    python tools/pages.py outputs         stores small outputs from that copy in the lessons and guides

So a notebook runs once, for the tests, the site and the outputs that are committed.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import lessons
import nbformat
import outputs
import yaml
from nbdev.doclinks import nbglob

ROOT = Path(__file__).parents[1]
RUN = ROOT / "build/run"  # The notebooks as they ran
COPY = ROOT / "build/site"  # And as Quarto gets them


def _copy_project(nbs: Path, to: Path) -> None:
    shutil.rmtree(to, ignore_errors=True)
    shutil.copytree(nbs, to / "nbs")
    shutil.copy(ROOT / "pyproject.toml", to)
    # Building the site rewrites the package's index, which must not reach the checkout.
    shutil.copytree(ROOT / "curriculum_fa", to / "curriculum_fa")


def run(slow: bool) -> None:
    _copy_project(ROOT / "nbs", RUN)
    for name in ("benchmarks", "tests"):
        (RUN / name).symlink_to(ROOT / name)
    if not nbglob(RUN / "nbs"):
        sys.exit("No notebooks were found, and nbdev-test would call that a success.")
    # A cell that is skipped would keep its committed output.
    subprocess.run(["nbdev-clean", "--clear-all"], cwd=RUN, check=True)
    # There is a process for each core, so more threads would only contend.
    env = {"CURRICULUM_FA_CACHE": "off", **os.environ, "OMP_NUM_THREADS": "1", "TQDM_DISABLE": "1"}
    if subprocess.run(["nbdev-test", "--save", "--flags", "slow" * slow], cwd=RUN, env=env).returncode:
        sys.exit("A notebook failed.")
    (RUN / "passed").touch()


def _with_quarto(command: str) -> None:
    """Run `command` in the copy, first getting Quarto if it is missing."""
    prefix, wrapper = ROOT / "build/quarto", []
    conda = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)
    if not shutil.which("quarto") and conda:
        if not (prefix / "bin/quarto").exists():
            subprocess.run([conda, "create", "-qy", "-p", prefix, "-c", "conda-forge", "quarto"], check=True)
        wrapper = [conda, "run", "-p", str(prefix)]
    elif not shutil.which("quarto"):
        subprocess.run([sys.executable, "-m", "pip", "install", "quarto-cli"], check=True)
    subprocess.run([*wrapper, Path(sys.executable).with_name(command)], cwd=COPY, check=True)


def _build_wheel() -> Path:
    # From a copy, since what an earlier build left behind would get in.
    with tempfile.TemporaryDirectory() as source:
        shutil.copytree(ROOT / "curriculum_fa", Path(source, "curriculum_fa"))
        for name in ("pyproject.toml", "setup.py", "settings.ini", "README.md", "LICENSE"):
            shutil.copy(ROOT / name, source)
        command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", COPY / "nbs"]
        subprocess.run(command, cwd=source, stdout=subprocess.DEVNULL, check=True)
    return next((COPY / "nbs").glob("*.whl"))


def _link_to_source(repository: str) -> None:
    path = COPY / "nbs/_quarto.yml"
    settings = yaml.safe_load(path.read_text("utf-8"))
    address = f"https://github.com/{repository}"
    settings["website"] |= {"repo-url": address, "repo-subdir": "nbs", "repo-actions": ["source"]}
    path.write_text(yaml.safe_dump(settings, sort_keys=False), "utf-8")


def render() -> None:
    import reference  # Late, since it imports the whole package

    _copy_project(RUN / "nbs", COPY)
    wheel, repository = _build_wheel(), os.environ.get("GITHUB_REPOSITORY") or lessons.repository()
    for path in (COPY / "nbs").rglob("*.ipynb"):
        notebook, page = nbformat.read(path, 4), path.relative_to(COPY / "nbs")
        reference.prepare(notebook, page.with_suffix("").as_posix())
        if ROOT / "nbs" / page in lessons.NOTEBOOKS:
            lessons.offer_download(notebook, page, wheel.name, repository)
        outputs.for_the_site(notebook)
        nbformat.write(notebook, path)
    lessons.write_handouts(COPY / "nbs/lessons/handouts.zip", wheel)
    reference.arrange_sidebar(COPY / "nbs")
    if repository:
        _link_to_source(repository)
    _with_quarto("nbdev-docs")
    reference.index_entries(COPY / "_docs")
    (COPY / "_docs/notebooks").mkdir()  # Only now, or Quarto would make pages of them
    for path in lessons.NOTEBOOKS:
        nbformat.write(lessons.for_students(path), COPY / "_docs/notebooks" / path.name)
    shutil.rmtree(ROOT / "_docs", ignore_errors=True)
    shutil.move(COPY / "_docs", ROOT)


def readme() -> None:
    _with_quarto("nbdev-readme")
    # The site's links are relative to nbs/, and the README's to the top.
    text = (COPY / "README.md").read_text("utf-8")
    text = re.sub(r'(\]\(|src=")(?!https?:|#)', r"\1nbs/", text)
    (ROOT / "README.md").write_text(text, "utf-8")


def store_outputs() -> None:
    if not (RUN / "passed").exists():
        sys.exit("First `python tools/pages.py run` must pass.")
    outputs.store(RUN / "nbs", ROOT / "nbs")


if __name__ == "__main__":
    commands = {"render": render, "readme": readme, "outputs": store_outputs}
    {"run": lambda: run("--slow" in sys.argv), **commands}[sys.argv[1]]()
