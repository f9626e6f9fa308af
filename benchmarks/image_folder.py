"""From a folder of images to a trained model: fastai's own loaders, ResNet-50's scores, and StaticNormal.

    python benchmarks/image_folder.py FOLDER

FOLDER holds train/CLASS/ and test/CLASS/. The stored results are for CIFAR-100's small mammals.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from fastai.vision.all import ImageDataLoaders, Learner, Normalize, accuracy, set_seed

import curriculum_fa as cfa
from curriculum_fa.utils.files import write_csv

RESULTS = Path(__file__).parent / "results"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder")
    folder = parser.parse_args().folder
    set_seed(0)
    dls = ImageDataLoaders.from_folder(folder, valid="test", bs=100, batch_tfms=Normalize(), num_workers=0)
    scores = cfa.transfer_scores(dls, teacher="resnet50.a1_in1k")
    print(scores, f"in {scores.seconds:.0f} s", scores.hardness_by_class.round(3).to_string(), sep="\n")
    scores.plot().figure.savefig(RESULTS / "image_folder_scores.png", dpi=70)

    rows = []
    for seed in range(3):
        for cb in (cfa.Vanilla(seed=seed), cfa.StaticNormal(scores, seed=seed)):
            set_seed(seed)
            learn = Learner(dls, cfa.small_cnn((3, 32, 32), dls.c), metrics=accuracy)
            with learn.no_bar(), learn.no_logging():
                learn.fit_one_cycle(10, 3e-3, cbs=cb)
            rows.append(
                {
                    "method": type(cb).__name__,
                    "accuracy": learn.final_record[-1],
                    "seen": np.mean(cb.counts > 0),
                }
            )
    groups = pd.DataFrame(rows).groupby("method", sort=False)
    table = groups.mean().assign(SE=groups["accuracy"].sem(), hardness=scores.hardness).round(4).reset_index()
    print(table.to_string(index=False))
    write_csv(table, RESULTS / "image_folder.csv")


if __name__ == "__main__":
    main()
