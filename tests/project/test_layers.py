"""The layer check of `make lint` fails when it should."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("module", "code", "complaint"),
    [
        ("core/sampling.py", "def late():\n    import torch", "curriculum_fa.core.sampling -> torch"),
        ("text/names.py", "import torch", "curriculum_fa.cli is not allowed to import torch"),
        (
            "core/scores.py",
            "from ..callbacks import pacing",
            "core is not allowed to import curriculum_fa.callbacks",
        ),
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
