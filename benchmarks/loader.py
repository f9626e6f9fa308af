"""Images a second from `array_loaders` and from a `DataBlock` over the same images as PNG files.

    python benchmarks/loader.py [PATH_TO_CIFAR_100]

Both give standardised float batches of 100 small mammals, on one thread, timed by process CPU time.
"""

import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import torch
from fastai.data.block import CategoryBlock, DataBlock
from fastai.data.transforms import Normalize, RandomSplitter, get_image_files, parent_label
from fastai.torch_core import set_seed
from fastai.vision.augment import CropPad, FlipItem, RandomCrop
from fastai.vision.data import ImageBlock
from PIL import Image

from curriculum_fa import load_data

ROUNDS = 7


def png_loader(folder, augment):
    block = DataBlock(
        (ImageBlock, CategoryBlock),
        get_items=get_image_files,
        get_y=parent_label,
        splitter=RandomSplitter(0),
        item_tfms=[FlipItem(), CropPad(40), RandomCrop(32)] if augment else None,
        batch_tfms=Normalize(),
    )
    return block.dataloaders(folder, bs=100, num_workers=0, device="cpu").train


def images_a_second(loader, epochs):
    start, seen = time.process_time(), 0
    for _ in range(epochs):
        for x, _ in loader:
            seen += len(x)
    assert x.shape == (100, 3, 32, 32) and x.dtype == torch.float32
    return seen / (time.process_time() - start)


def main(path=None):
    torch.set_num_threads(1)
    set_seed(0)
    data, rows = load_data("small_mammals", path), []
    with tempfile.TemporaryDirectory() as folder:
        for index, (image, label) in enumerate(zip(data.x, data.y, strict=True)):
            Path(folder, data.classes[label]).mkdir(exist_ok=True)
            Image.fromarray(image).save(Path(folder, data.classes[label], f"{index}.png"))
        for case, augment in ("plain", False), ("flips and crops", True):
            theirs, ours = (
                png_loader(folder, augment),
                data.loaders(bs=100, augment=augment, device="cpu").train,
            )
            for _ in range(ROUNDS):
                slow, fast = images_a_second(theirs, 1), images_a_second(ours, 10)
                rows.append({"case": case, "DataBlock": slow, "array_loaders": fast, "ratio": fast / slow})
    table = pd.DataFrame(rows).groupby("case", sort=False).agg(["mean", "sem"]).round(1)
    table.columns = [name if figure == "mean" else f"{name} SE" for name, figure in table.columns]
    table.to_csv(Path(__file__).parent / "results" / "loader.csv")
    print(table.to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
