"""What the notebooks printed, in two forms: for the site, and small enough to commit."""

import base64
import io
import json
import re
import shutil
import sys
from pathlib import Path

import nbformat
from nbdev.clean import clean_nb
from PIL import Image
from playwright.sync_api import Page, sync_playwright

_PROGRESS_LINE = re.compile(r"█|^Epoch \d+/\d+ :|\|-+\||^\s*$")
_PROGRESS_HTML = re.compile(r"^\s*$|<progress|progress-bar")
_UNSHOWN = re.compile(r"^#\| (hide|output: false)$", re.MULTILINE)
_NEEDS_A_BROWSER = re.compile(r"<(script|img|svg)")  # A code host may strip these from an output


def with_outputs(nbs: Path) -> list[Path]:
    """The notebooks that are committed with their outputs."""
    return sorted([*nbs.glob("lessons/*.ipynb"), *nbs.glob("guides/*.ipynb")])


def _code(notebook) -> list:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def _shown(cell) -> list:
    """The outputs of `cell`, less warnings and progress bars."""
    kept = []
    for output in [] if _UNSHOWN.search(cell.source) else cell.outputs:
        if output.get("name") == "stdout":  # With no kernel, fastai prints its progress bars
            lines = (line for line in output.text.splitlines() if not _PROGRESS_LINE.search(line))
            output.text = "\n".join(lines)
            kept += [output] * bool(output.text)
        elif "data" in output and not _PROGRESS_HTML.search(output.data.get("text/html", "no HTML")):
            kept.append(output)
    return kept


def for_the_site(notebook) -> None:
    heading = ""
    for cell in notebook.cells:
        if cell.cell_type != "code":
            heading = [heading, *re.findall(r"^#+ (.+)", cell.source, re.MULTILINE)][-1]
            continue
        cell.outputs = _shown(cell)
        has_plot = any("image/png" in output.get("data", {}) for output in cell.outputs)
        if has_plot and "#| fig-alt:" not in cell.source:
            print(f'The plot of cell {cell.id}, under "{heading}", has no `#| fig-alt:`.')
            cell.source = f"#| fig-alt: {json.dumps(f'A plot for the section: {heading}')}\n{cell.source}"
        for output in cell.outputs:
            if html := output.get("data", {}).get("text/html"):
                # For an HTML output Quarto loads jQuery and require.js from a CDN. For Markdown it does not.
                output.data = {"text/markdown": f'`````{{=html}}\n<div class="output">{html}</div>\n`````'}


def _png(picture: bytes, width: int | None = None) -> str:
    """`picture` with a palette, and no wider than it is shown."""
    file, image = io.BytesIO(), Image.open(io.BytesIO(picture)).convert("RGB")
    image.thumbnail((width or image.width, image.height), Image.Resampling.LANCZOS)
    image.quantize(128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(file, "png", optimize=True)
    return base64.b64encode(file.getvalue()).decode()


def _small(output, page: Page) -> list:
    """What to commit for `output`."""
    data = output.get("data", {})
    html = data.get("text/html", "")
    if _NEEDS_A_BROWSER.search(html):
        page.set_content(f'<!doctype html><body style="font: 15px sans-serif">{html}')
        still = {"image/png": _png(page.locator("body").screenshot()), "text/plain": "A still"}
        note = {"text/markdown": "*This is a still. Run the cell to move the controls.*"}
        shown = [still, note] if "<script" in html else [still]
        return [nbformat.v4.new_output("display_data", each) for each in shown]
    if "image/png" in data:
        width = output.metadata.get("image/png", {}).get("width")
        data["image/png"] = _png(base64.b64decode(data["image/png"]), width)
    return [output]


def store(ran: Path, nbs: Path) -> None:
    """Give the lessons and guides in `nbs` the outputs of their copies in `ran`."""
    notebooks = {path: nbformat.read(path, 4) for path in with_outputs(nbs)}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 760, "height": 600})
        for path, notebook in notebooks.items():
            copy = ran / path.relative_to(nbs)
            executed = nbformat.read(copy, 4) if copy.exists() else nbformat.v4.new_notebook()
            if [cell.source for cell in _code(notebook)] != [cell.source for cell in _code(executed)]:
                sys.exit(f"The code of {path.name} has changed since it was run. Nothing was written.")
            for done in _code(executed):
                done.outputs = [small for output in _shown(done) for small in _small(output, page)]
            clean_nb(executed)  # As `make export` would
            for cell, done in zip(_code(notebook), _code(executed), strict=True):
                cell.outputs = done.outputs
    for path, notebook in notebooks.items():
        nbformat.write(notebook, path)
