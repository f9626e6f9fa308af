"""Runs each script whose path arrives on stdin in a process of its own, and prints its exit status.

Each is forked from this one, which has imported the slow libraries and nothing of curriculum_fa.
"""

import gc
import importlib
import os
import runpy
import sys
from multiprocessing import get_context
from pathlib import Path

# No more of fastai: its callbacks give the Learner methods, which would hide an example's missing import.
LIBRARIES = """fastai.learner matplotlib.pyplot scipy.stats sklearn.datasets sklearn.linear_model
sklearn.model_selection torch._dynamo"""


def refuse_the_network(event: str, _) -> None:
    if event == "socket.getaddrinfo":
        raise OSError("An example that needs a download must be marked `#| eval: false`")


def run(script: Path) -> None:
    os.chdir(script.parent)
    log = os.open(script.with_suffix(".log"), os.O_WRONLY | os.O_CREAT)
    for stream in 1, 2:
        os.dup2(log, stream)
    sys.addaudithook(refuse_the_network)
    runpy.run_path(str(script), run_name="__main__")


if __name__ == "__main__":
    for library in LIBRARIES.split():
        importlib.import_module(library)
    gc.freeze()  # Or a collection in each process would copy all this memory
    for line in sys.stdin:
        process = get_context("fork").Process(target=run, args=[Path(line.strip())])
        process.start()
        process.join()
        print(process.exitcode, flush=True)
