"""Runs the notebooks through nbdev, then pytest, and ends on one count of both."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from nbdev.doclinks import nbglob

ROOT = Path(__file__).parents[1]


def main(full):
    # Both runners use a process for each core, so more threads would only contend.
    options = {"cwd": ROOT, "env": {**os.environ, "OMP_NUM_THREADS": "1", "MPLBACKEND": "agg"}}
    notebooks = len(nbglob(ROOT / "nbs"))
    if not notebooks:
        sys.exit("No notebooks were found, and nbdev-test would call that a success.")
    if subprocess.run(["nbdev-test", "--flags", "slow" if full else ""], **options).returncode:
        sys.exit("A notebook failed.")

    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.xml"
        pytest = ["pytest", "-q", "-n", "auto", f"--junitxml={report}", *(["-m", ""] if full else [])]
        status = subprocess.run(pytest, **options).returncode
        counts = ElementTree.parse(report).find("testsuite").attrib
    failed, skipped = int(counts["failures"]) + int(counts["errors"]), int(counts["skipped"])
    passed = int(counts["tests"]) - failed - skipped
    print(f"Notebooks passed: {notebooks}. Pytest cases passed: {passed}.")
    print(f"{notebooks + passed} passed, {failed} failed, {skipped} skipped")
    sys.exit(status)


if __name__ == "__main__":
    main("--full" in sys.argv)
