"""The real loading code, on small files in the published formats, served from this computer."""

import gzip
import hashlib
import io
import os
import pickle
import struct
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torchvision
from faults import cuts, full_disk
from PIL import Image
from torchvision.datasets import CIFAR10, CIFAR100, FashionMNIST

from curriculum_fa.data import datasets
from curriculum_fa.data.datasets import SUPERCLASSES, load_data

FINE = sorted(name for classes in SUPERCLASSES.values() for name in classes)
rng = np.random.default_rng(0)
PIXELS = rng.integers(0, 256, (300, 32, 32, 3), dtype=np.uint8)
NOISY = rng.integers(0, 10, 200)


class Python2Pickler(pickle._Pickler):
    "Writes bytes as Python 2's strings, which the CIFAR files hold."

    dispatch = {
        **pickle._Pickler.dispatch,
        bytes: lambda self, data: self.write(pickle.BINSTRING + struct.pack("<i", len(data)) + data),
    }


def pickled(value):
    buffer = io.BytesIO()
    Python2Pickler(buffer, protocol=2).dump(value)
    return buffer.getvalue().replace(b"numpy._core", b"numpy.core")


def batch(start, stop, key, n_classes):
    rows = PIXELS[start:stop].transpose(0, 3, 1, 2).reshape(-1, 3072)
    return pickled({"data": rows, key: [index % n_classes for index in range(start, stop)]})


def write_tar(path, files):
    with tarfile.open(path, "w:gz", compresslevel=1) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


def md5(file):
    return hashlib.md5(file.read_bytes()).hexdigest()


@pytest.fixture
def site(tmp_path, monkeypatch):
    "A server with 200 training and 100 test images of each data set, in place of the public ones."
    folder = tmp_path / "données publiques"
    folder.mkdir()
    ten = {f"data_batch_{part + 1}": batch(part * 40, part * 40 + 40, "labels", 10) for part in range(5)}
    ten["test_batch"] = batch(200, 300, "labels", 10)
    ten["batches.meta"] = pickled({"label_names": list("abcdefghij")})
    hundred = {"train": batch(0, 200, "fine_labels", 100), "test": batch(200, 300, "fine_labels", 100)}
    hundred["meta"] = pickled({"fine_label_names": FINE})
    for part, rows in ("train", np.arange(200)), ("t10k", np.arange(200, 300)):
        images = struct.pack(">4i", 2051, len(rows), 28, 28) + PIXELS[rows, :28, :28, 0].tobytes()
        labels = struct.pack(">2i", 2049, len(rows)) + (rows % 10).astype(np.uint8).tobytes()
        (folder / f"{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(images, 1))
        (folder / f"{part}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(labels))
    human = folder / "CIFAR-10_human.pt"
    torch.save({"clean_label": np.arange(200) % 10, "worse_label": NOISY, "aggre_label": 9 - NOISY}, human)

    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/"
    for source, files in (CIFAR10, ten), (CIFAR100, hundred):
        inside = {f"{source.base_folder}/{name}": content for name, content in files.items()}
        monkeypatch.setattr(source, "tgz_md5", md5(write_tar(folder / source.filename, inside)))
        monkeypatch.setattr(source, "url", url + source.filename)
    resources = [(name, md5(folder / name)) for name, _ in FashionMNIST.resources]
    monkeypatch.setattr(FashionMNIST, "resources", resources)
    monkeypatch.setattr(FashionMNIST, "mirrors", [url])
    monkeypatch.setattr(datasets, "_CIFAR10N", (url + human.name, md5(human)))
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def stop():
        server.shutdown()
        server.server_close()

    yield SimpleNamespace(folder=folder, stop=stop)
    stop()


MAMMALS = np.flatnonzero(np.isin(FINE * 3, SUPERCLASSES["small_mammals"]))
EXPECTED = {
    "cifar10": (PIXELS, np.arange(300) % 10),
    "CIFAR-100": (PIXELS, np.arange(300) % 100),
    "small mammals": (PIXELS[MAMMALS], np.arange(15) % 5),
    "Fashion-MNIST": (PIXELS[:, :28, :28, :1], np.arange(300) % 10),
    "cifar10n": (PIXELS, np.r_[NOISY, np.arange(100) % 10]),
    "cifar10n_aggregate": (PIXELS, np.r_[9 - NOISY, np.arange(100) % 10]),
}


def check(data, name):
    x, y = EXPECTED[name]
    np.testing.assert_array_equal(np.concatenate([data.x, data.test_x]), x, strict=True)
    np.testing.assert_array_equal(np.r_[data.y, data.test_y], y)
    assert len(data.x) == 2 * len(data.test_x) and len(data.classes) == y.max() + 1


@pytest.mark.parametrize("name", EXPECTED)
def test_download_cache_and_local_copy_agree(site, name):
    check(load_data(name), name)
    site.stop()
    check(load_data(name), name)
    check(load_data(name, site.folder), name)


def test_the_formats_are_those_that_torchvision_reads(site, tmp_path, monkeypatch):
    monkeypatch.setattr("torchvision.datasets.cifar.check_integrity", lambda file, md5: os.path.exists(file))
    for source, name in (CIFAR10, "cifar10"), (CIFAR100, "CIFAR-100"), (FashionMNIST, "Fashion-MNIST"):
        theirs = source(tmp_path / "torchvision", download=True)
        ours = load_data(name, tmp_path / "torchvision")
        check(ours, name)
        np.testing.assert_array_equal(ours.x.squeeze(), theirs.data)
        assert ours.classes == theirs.classes


@pytest.mark.parametrize("name", ["cifar10", "people", "fashion_mnist"])
def test_offline_says_what_to_do(site, name):
    site.stop()
    with pytest.raises(OSError, match="Could not download http.*offline.*local copy"):
        load_data(name)


def test_a_download_cut_short_is_refused_and_then_fetched_again(site):
    archive = site.folder / CIFAR10.filename
    whole = archive.read_bytes()
    archive.write_bytes(whole[:5000])
    with pytest.raises(OSError, match="corrupted"):
        load_data("cifar10")
    with pytest.raises(ValueError, match="Could not read cifar10 from"):
        load_data("cifar10", archive)
    archive.write_bytes(whole)
    check(load_data("cifar10"), "cifar10")


def test_a_cached_download_cut_short_is_fetched_again(site, tmp_path):
    load_data("cifar10n")
    for file in (tmp_path / "cache/hub/curriculum_fa").iterdir():
        file.write_bytes(file.read_bytes()[:500])
    check(load_data("cifar10n"), "cifar10n")


def test_two_downloads_at_once(site, monkeypatch):
    """A second download starts and ends while the first is halfway."""
    content, others = (site.folder / CIFAR10.filename).read_bytes(), []

    def retrieve(url, path):
        monkeypatch.setattr("torchvision.datasets.utils._urlretrieve", original)
        with open(path, "wb", buffering=0) as file:
            file.write(content[:1000])
            assert not (Path(torch.hub.get_dir()) / "curriculum_fa" / CIFAR10.filename).exists()
            others.append(load_data("cifar10"))
            file.write(content[1000:])

    original = torchvision.datasets.utils._urlretrieve
    monkeypatch.setattr("torchvision.datasets.utils._urlretrieve", retrieve)
    check(load_data("cifar10"), "cifar10")
    check(*others, "cifar10")


def test_a_full_disk_is_named_and_spares_earlier_downloads(site, tmp_path):
    load_data("cifar10")
    with pytest.raises(OSError, match="no room for .*cifar-100"), full_disk(200_000):
        load_data("cifar100")
    assert [file.name for file in (tmp_path / "cache/hub/curriculum_fa").iterdir()] == [CIFAR10.filename]
    site.stop()
    check(load_data("cifar10"), "cifar10")


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("cifar10", CIFAR10.filename),
        ("cifar10n", "CIFAR-10_human.pt"),
        ("fashion_mnist", "t10k-images-idx3-ubyte.gz"),
    ],
)
def test_a_local_copy_cut_short(site, name, file):
    for _ in cuts(site.folder / file, 8):
        with pytest.raises(ValueError, match=f"Could not read {name} from"):
            load_data(name, site.folder)


def test_class_folders_packed_or_not(tmp_path):
    root = tmp_path / "copy"
    for index in MAMMALS:
        file = root / ("train" if index < 200 else "test") / FINE[index % 100] / f"{index:03}.PNG"
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(PIXELS[index]).save(file)
        file.with_name(f"._{file.name}").write_text("left by macOS")
    with tarfile.open(tmp_path / "copy.tgz", "w:gz") as archive:
        archive.add(root, "copy")
    for path in root, tmp_path / "copy.tgz":
        data = load_data("small_mammals", path)
        np.testing.assert_array_equal(data.test_x, PIXELS[MAMMALS[10:]])
        assert data.y.tolist() == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]
    with tarfile.open(tmp_path / "copy.tar", "w") as archive:
        archive.add(root, "copy")
    with tarfile.open(tmp_path / "copy.tar") as archive:
        last = archive.getmembers()[-1].offset
    os.truncate(tmp_path / "copy.tar", last)
    with pytest.raises(ValueError, match="cut short"):
        load_data("small_mammals", tmp_path / "copy.tar")
    with pytest.raises(ValueError, match="it has 5 classes"):
        load_data("cifar100", root)
    with pytest.raises(ValueError, match="expected cifar-100-python.tar.gz"):
        load_data("people", root)
    file.write_text("not a picture")
    with pytest.raises(ValueError, match=f"{file.name} is not a readable image"):
        load_data("small_mammals", root)


def test_wrong_local_copies_are_named(site, tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        load_data("cifar10", tmp_path / "nowhere")
    with pytest.raises(ValueError, match="expected cifar-100-python"):
        load_data("cifar100", site.folder / CIFAR10.filename)
    with pytest.raises(ValueError, match="CIFAR-10_human.pt"):
        load_data("cifar10n", site.folder / CIFAR10.filename)
    torch.save({"clean_label": NOISY, "worse_label": NOISY}, site.folder / "CIFAR-10_human.pt")
    with pytest.raises(ValueError, match="published order"):
        load_data("cifar10n", site.folder)
    (site.folder / "t10k-labels-idx1-ubyte.gz").unlink()
    with pytest.raises(ValueError, match="lacks t10k-labels"):
        load_data("fashion_mnist", site.folder)
    (site.folder / "train-labels-idx1-ubyte").write_bytes(b"MNIST's, say")
    with pytest.raises(ValueError, match="different files named train-labels"):
        load_data("fashion_mnist", site.folder)


def test_a_pickle_cannot_run_code(site, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    archive = write_tar(tmp_path / "bad.tgz", dict.fromkeys(["train", "test", "meta"], pickle.dumps(Trap())))
    torch.save(Trap(), site.folder / "CIFAR-10_human.pt")
    for name, path in ("cifar100", archive), ("cifar10n", site.folder):
        with pytest.raises(ValueError, match="mkdir"):
            load_data(name, path)
    assert not (tmp_path / "ran").exists()
