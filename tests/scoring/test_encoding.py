"""Encoding a table leaves no mark on the user's computer."""

import os
import subprocess
import sys

SCRIPT = """
import os, pathlib, pandas, curriculum_fa
curriculum_fa.feature_scores(pandas.DataFrame({"colour": ["red", "blue"] * 5}), [0, 1] * 5)
import skrub
assert "SKB_DATA_DIRECTORY" not in os.environ
assert skrub.get_config()["data_dir"] == str(pathlib.Path.home().resolve() / "skrub_data")
"""


def test_skrub_makes_no_folder_and_keeps_its_settings(tmp_path):
    others = {name: value for name, value in os.environ.items() if not name.endswith("_DATA_DIRECTORY")}
    home = dict.fromkeys(["HOME", "USERPROFILE"], str(tmp_path))
    subprocess.run([sys.executable, "-c", SCRIPT], env=others | home, check=True)
    assert not list(tmp_path.rglob("skrub*"))
