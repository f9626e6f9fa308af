"""Runs the notebooks, and turns what they printed into the site and the README.

    python tools/pages.py run [--slow]    tests every notebook, on a copy under build/ that keeps the outputs
    python tools/pages.py render          writes _docs/ from that copy
    python tools/pages.py readme          writes README.md from it

So a notebook runs once for both the tests and the site, and no output is ever committed.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
from lessons import write_handouts
from nbdev.doclinks import nbglob

ROOT = Path(__file__).parents[1]
COPY = ROOT / "build/site"


def run(slow: bool) -> None:
    shutil.rmtree(COPY, ignore_errors=True)
    shutil.copytree(ROOT / "nbs", COPY / "nbs")
    shutil.copy(ROOT / "pyproject.toml", COPY)
    # Building the site rewrites the package's index, which must not reach the checkout.
    shutil.copytree(ROOT / "curriculum_fa", COPY / "curriculum_fa")
    for name in ("benchmarks", "tests"):
        (COPY / name).symlink_to(ROOT / name)
    if not nbglob(COPY / "nbs"):
        sys.exit("No notebooks were found, and nbdev-test would call that a success.")
    # There is a process for each core, so more threads would only contend.
    env = {**os.environ, "OMP_NUM_THREADS": "1", "TQDM_DISABLE": "1", "CURRICULUM_FA_CACHE": "off"}
    if subprocess.run(["nbdev-test", "--save", "--flags", "slow" * slow], cwd=COPY, env=env).returncode:
        sys.exit("A notebook failed.")


def _for_the_site(output):
    """`output` as the site should show it, or None."""
    if output.get("name") == "stdout":  # With no kernel, fastai prints its progress bars
        lines = [
            line
            for line in output.text.splitlines()
            if not re.search(r"█|^Epoch \d+/\d+ :|\|-+\||^\s*$", line)
        ]
        output.text = "\n".join(lines)
        return output if lines else None
    html = output.get("data", {}).get("text/html")
    if (
        output.get("name") == "stderr"
        or html is not None
        and re.search(r"^\s*$|<progress|progress-bar", html)
    ):
        return None
    if html is not None:
        # For an HTML output Quarto loads jQuery and require.js from a CDN. For Markdown it does not.
        output.data = {"text/markdown": f'`````{{=html}}\n<div class="output">{html}</div>\n`````'}
    return output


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


def render() -> None:
    import reference  # Late, since it imports the whole package

    for path in (COPY / "nbs").rglob("*.ipynb"):
        notebook = nbformat.read(path, 4)
        reference.prepare(notebook, path.relative_to(COPY / "nbs").with_suffix("").as_posix())
        for cell in notebook.cells:
            if cell.get("outputs"):
                cell.outputs = list(filter(None, map(_for_the_site, cell.outputs)))
        nbformat.write(notebook, path)
    write_handouts(COPY / "nbs/lessons/handouts.zip")
    reference.arrange_sidebar(COPY / "nbs")
    _with_quarto("nbdev-docs")
    reference.index_entries(COPY / "_docs")
    shutil.rmtree(ROOT / "_docs", ignore_errors=True)
    shutil.move(COPY / "_docs", ROOT)


def readme() -> None:
    _with_quarto("nbdev-readme")
    # The site's links are relative to nbs/, and the README's to the top.
    text = (COPY / "README.md").read_text("utf-8")
    text = re.sub(r'(\]\(|src=")(?!https?:|#)', r"\1nbs/", text)
    (ROOT / "README.md").write_text(text, "utf-8")


if __name__ == "__main__":
    {"run": lambda: run("--slow" in sys.argv), "render": render, "readme": readme}[sys.argv[1]]()
