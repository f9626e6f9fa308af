"""The layer check of `make lint` fails when it should."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("module", "code", "complaint"),
    [
        ("sampling.py", "def late():\n    import torch", "curriculum_fa.sampling -> torch"),
        ("scores.py", "from .pacing import Vanilla", "scores is not allowed to import curriculum_fa.pacing"),
        ("text/model.py", "from .. import cli", "text is not allowed to import curriculum_fa.cli"),
        ("newcomer.py", "", "- curriculum_fa.newcomer"),
    ],
)
def test_a_violation_is_named(tmp_path, module, code, complaint):
    package = shutil.copytree(ROOT / "curriculum_fa", tmp_path / "curriculum_fa")
    with (package / module).open("a") as file:
        file.write(f"\n{code}\n")
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache", ROOT / ".importlinter"]
    env = {**os.environ, "COLUMNS": "200"}
    checked = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert checked.returncode == 1 and complaint in checked.stdout
