"""The outputs that the lessons and guides are committed with."""

import base64
import io
from pathlib import Path

import nbformat
import outputs
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output
from PIL import Image

from curriculum_fa.explain.explainer import Control, Explainer

NBS = Path(__file__).parents[2] / "nbs"


def test_committed_outputs_are_small_and_need_no_kernel():
    for path in NBS.glob("[!.]*/**/[!.]*.ipynb"):
        text = path.read_text("utf-8")
        if path in outputs.with_outputs(NBS):
            assert len(text) < 500_000 and "widget-view" not in text, f"{path}: run `tools/pages.py outputs`"
        elif ".ipynb_checkpoints" not in path.parts:
            assert '"output_type"' not in text, f"{path}: run `make export`"


def write_guide(nbs, cells):
    """A guide with a code cell for each source in `cells`, which gives its outputs."""
    (nbs / "guides").mkdir(parents=True, exist_ok=True)
    notebook = new_notebook(cells=[new_code_cell(source, outputs=shown) for source, shown in cells.items()])
    nbformat.write(notebook, nbs / "guides/a.ipynb")
    return nbs / "guides/a.ipynb"


@pytest.mark.browser
def test_storing_keeps_results_and_makes_a_still_of_an_explainer(tmp_path):
    red = '<p style="height: 300px; background: red"></p>'
    explainer = Explainer([Control("Only", {"one": 1})], lambda _: [red])
    cells = {
        "fit()": [
            new_output("stream", text="Epoch 1/2 : |██|\nDone\n"),
            new_output("stream", name="stderr", text="A warning"),
        ],
        "#| hide\ncheck()": [new_output("stream", text="Hidden")],
        "explainer": [new_output("display_data", {"text/html": explainer.to_html()})],
    }
    write_guide(tmp_path / "ran", cells)
    path = write_guide(tmp_path / "nbs", {source: [] for source in cells})
    outputs.store(tmp_path / "ran", tmp_path / "nbs")
    fit, hidden, (still, _) = (cell.outputs for cell in nbformat.read(path, 4).cells)
    assert [output.text for output in fit] == ["Done"] and not hidden
    picture = Image.open(io.BytesIO(base64.b64decode(still.data["image/png"]))).convert("RGB")
    assert picture.getpixel((300, 200)) == pytest.approx((255, 0, 0), abs=8)


@pytest.mark.browser
def test_outputs_of_other_code_are_refused(tmp_path):
    write_guide(tmp_path / "ran", {"print(1)": [new_output("stream", text="1")]})
    path = write_guide(tmp_path / "nbs", {"print(2)": []})
    before = path.read_bytes()
    with pytest.raises(SystemExit, match="a.ipynb has changed"):
        outputs.store(tmp_path / "ran", tmp_path / "nbs")
    assert path.read_bytes() == before
