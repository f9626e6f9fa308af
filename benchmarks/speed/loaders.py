"""`array_loaders` beside a `DataBlock` over the same images as PNG files, in standardised batches of 100."""

import tempfile
from pathlib import Path

from fastai.data.block import CategoryBlock, DataBlock
from fastai.data.transforms import Normalize, RandomSplitter, get_image_files, parent_label
from fastai.torch_core import set_seed
from fastai.vision.augment import CropPad, FlipItem, RandomCrop
from fastai.vision.data import ImageBlock
from PIL import Image

from curriculum_fa import load_data

from .table import speed_up, take_turns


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


def one_pass(loader):
    return lambda run: sum(len(x) for x, _ in loader)


def loaders(arguments, n=2500):
    set_seed(0)
    data = load_data("cifar10", arguments.cifar10)
    data = data._replace(x=data.x[:n], y=data.y[:n])
    with tempfile.TemporaryDirectory() as folder:
        for index, (image, label) in enumerate(zip(data.x, data.y, strict=True)):
            Path(folder, data.classes[label]).mkdir(exist_ok=True)
            Image.fromarray(image).save(Path(folder, data.classes[label], f"{index}.png"))
        for job, augment, least in ("array_loaders", False, 20), ("array_loaders, augmented", True, 10):
            ours = data.loaders(bs=100, augment=augment, device="cpu").train
            seconds = take_turns({"ours": one_pass(ours), "theirs": one_pass(png_loader(folder, augment))}, 7)
            yield speed_up(job, "function", f"{n:,} images", "a DataBlock", *seconds.values(), least)
