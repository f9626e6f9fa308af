"""Runs the notebooks through nbdev, then pytest, and ends on one count of both.

    python tools/run_tests.py [--site] [--full]

--site also builds the site, and tries it in Chromium. --full also runs what is marked slow.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import pages
from nbdev.doclinks import nbglob


def main(site: bool, full: bool) -> None:
    if not full:  # The lessons then use the digits, and download nothing
        os.environ.setdefault("CURRICULUM_FA_PHOTOS", "off")
    os.environ["CURRICULUM_FA_CACHE"] = "off"  # The user's own cache is neither read nor written
    pages.run(slow=full)
    if site:
        pages.render()

    skipped_marks = [mark for mark, wanted in (("slow", full), ("browser", site)) if not wanted]
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.xml"
        marks = " and ".join(f"not {mark}" for mark in skipped_marks)
        command = ["pytest", "-q", "-n", "auto", "--dist", "worksteal", "-m", marks, f"--junitxml={report}"]
        env = {**os.environ, "OMP_NUM_THREADS": "1", "MPLBACKEND": "agg"}
        status = subprocess.run(command, cwd=pages.ROOT, env=env).returncode
        counts = next(ElementTree.parse(report).iter("testsuite")).attrib
    failed, skipped = int(counts["failures"]) + int(counts["errors"]), int(counts["skipped"])
    notebooks, passed = len(nbglob(pages.RUN / "nbs")), int(counts["tests"]) - failed - skipped
    print(f"Notebooks passed: {notebooks}. Pytest cases passed: {passed}.")
    print(f"{notebooks + passed} passed, {failed} failed, {skipped} skipped")
    sys.exit(status)


if __name__ == "__main__":
    main("--site" in sys.argv, "--full" in sys.argv)
