"""Time `parcellate` against nilearn's maskers on simulated images, always with a cold cache.

python benchmarks/parcellation.py [labels] [sizes] [probabilistic] [cifti]
python benchmarks/parcellation.py --memory
"""

import argparse
import logging
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from isal import igzip
from nibabel import cifti2
from nilearn.maskers import NiftiLabelsMasker, NiftiMapsMasker
from scipy.spatial import KDTree

from eigendecode import parcellate

RNG = np.random.default_rng(0)
# A child would inherit the peak memory of this large process, so a small one stands between.
PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


class Head:
    """An ellipsoid the size of a brain in the MNI box, with its outer shell as cortex."""

    def __init__(self, millimetres):
        self.shape = tuple(extent // millimetres + 1 for extent in (180, 216, 180))
        self.affine = nib.affines.from_matvec(np.diag([-1.0, 1, 1]) * millimetres, [90, -126, -72])
        x, y, z = (np.arange(n) * millimetres for n in self.shape)
        depth = ((x[:, None, None] - 90) / 72) ** 2 + ((y[:, None] - 108) / 90) ** 2
        depth = depth + ((z - 84) / 68) ** 2
        self.brain, self.cortex = depth < 1, (depth < 0.92) & (depth > 0.55)

    def save(self, data, path):
        nib.save(nib.Nifti1Image(data, self.affine), path)
        return path

    def noise(self):
        data = np.zeros(self.shape, np.float32)
        data[self.brain] = RNG.normal(size=self.brain.sum())  # float32 draws can be exactly 0
        return data

    def maps(self, folder, count):
        return [self.save(self.noise(), folder / f"sub-{n}_map.nii.gz") for n in range(count)]

    def labels(self, path, count=360):
        voxels, labels = np.argwhere(self.cortex), np.zeros(self.shape, np.int16)
        labels[self.cortex] = 1 + KDTree(RNG.choice(voxels, count, False)).query(voxels)[1]
        names = pd.DataFrame({"index": range(1, count + 1)}).assign(name="area")
        names["name"] += names["index"].astype(str)
        names.to_csv(str(path).replace(".nii.gz", ".tsv"), sep="\t", index=False)
        return self.save(labels, path)

    def blobs(self, path, count=64):
        voxels, weights = np.argwhere(self.brain), np.zeros((*self.shape, count), np.float32, "F")
        for number, centre in enumerate(RNG.choice(voxels, count, False)):
            distance = ((voxels - centre) ** 2).sum(axis=1)
            weights[..., number][self.brain] = (1 - distance / 150).clip(0)
        return self.save(weights, path)

    def series(self, path, count):
        header = nib.Nifti1Image(self.noise(), self.affine).header
        header.set_data_shape((*self.shape, count))
        header.set_data_offset(352)
        volume = igzip.compress(self.noise().tobytes("F"), 1)
        with path.open("wb") as file:
            file.write(igzip.compress(header.binaryblock + bytes(4)))
            file.writelines([volume] * count)
        return path


def cifti(path, rows, values):
    left, right = (
        cifti2.BrainModelAxis.from_surface(np.arange(29706), 32492, f"cortex_{side}")
        for side in ("left", "right")
    )
    image = cifti2.Cifti2Image(values.astype(np.float32, copy=False), (rows, left + right))
    image.nifti_header.set_intent("ConnUnknown")
    nib.save(image, path)
    return path


def cifti_atlas(folder):
    table = {label: (f"area{label}", (0, 0, 0, 1)) for label in range(1, 361)}
    labels = 1 + np.arange(59412) * 360 // 59412
    return cifti(folder / "atlas.dlabel.nii", cifti2.LabelAxis(["a"], table), labels[None]), labels


def cifti_series(folder, count):
    values = 1 + RNG.random((59412, count), np.float32).T
    return cifti(folder / f"{count}.dtseries.nii", cifti2.SeriesAxis(0, 1, count), values)


def timed(action, folder, repeats=1):
    """The median time, each with an empty cache, and the result."""
    times = []
    for _ in range(repeats):
        os.environ["EIGENDECODE_CACHE"] = tempfile.mkdtemp(dir=folder)
        start = time.perf_counter()
        result = action()
        times.append(time.perf_counter() - start)
    return np.median(times), result


def command(images, atlas, folder, through=()):
    arguments = ["-m", "eigendecode", "parcellate", images, "--atlas", atlas]
    arguments += ["--out", folder / "maps.tsv"]
    return subprocess.run([*through, sys.executable, *arguments], check=True, capture_output=True)


def compare(title, folder, images, atlas, rival_name, rival, repeats=3):
    theirs, expected = timed(rival, folder)
    ours, values = timed(lambda: parcellate(images, atlas), folder, repeats)
    start = time.perf_counter()
    parcellate(images, atlas)
    cached = time.perf_counter() - start
    whole, _ = timed(lambda: command(images, atlas, folder), folder, repeats)
    print(f"{title}\n  {rival_name:<34}{theirs:7.2f} s")
    print(f"  {'parcellate()':<34}{ours:7.2f} s {theirs / ours:6.1f}×   (cached: {cached:.2f} s)")
    print(f"  {'the command, start-up included':<34}{whole:7.2f} s {theirs / whole:6.1f}×")
    found = values.dropna(axis=1).to_numpy()  # nilearn drops a region that has no voxel
    print(f"  largest difference {np.abs(found - expected).max():.1e}", flush=True)


def against_masker(title, folder, head, count, atlas, masker):
    maps = Path(tempfile.mkdtemp(dir=folder))
    paths = sorted(head.maps(maps, count))

    def rival():
        return masker(atlas, standardize=None).fit_transform(paths)

    compare(title, folder, maps, atlas, masker.__name__, rival)


def labels(folder):
    head = Head(2)
    atlas = head.labels(folder / "labels.nii.gz")
    against_masker("60 maps of 2 mm, 360 labels", folder, head, 60, atlas, NiftiLabelsMasker)
    for modules in ("nilearn.maskers", "pandas, nibabel"):
        start = [sys.executable, "-c", f"import {modules}"]
        seconds, _ = timed(lambda start=start: subprocess.run(start, check=True), folder)
        print(f"  {f'start-up with {modules}':<34}{seconds:7.2f} s")


def sizes(folder):
    atlas = Head(2).labels(folder / "labels.nii.gz", 1000)
    for count, millimetres in ((1, 2), (40, 3), (3, 1)):
        title = f"{count} of {millimetres} mm, 1,000 labels of 2 mm"
        against_masker(title, folder, Head(millimetres), count, atlas, NiftiLabelsMasker)


def probabilistic(folder):
    head = Head(2)
    atlas = head.blobs(folder / "blobs.nii.gz")
    title = "20 maps of 2 mm, 64 probabilistic regions"
    against_masker(title, folder, head, 20, atlas, NiftiMapsMasker)


def dense(folder):
    """nilearn has no CIFTI masker, so the rival is what people write themselves."""
    atlas, labels = cifti_atlas(folder)
    maps = Path(tempfile.mkdtemp(dir=folder))
    first = cifti(folder / "x.dscalar.nii", cifti2.ScalarAxis(["map ??"]), np.ones((1, 59412)))
    header = first.read_bytes()[: -4 * 59412]  # nibabel takes long to write one
    for number in range(60):
        values = RNG.normal(size=59412).astype(np.float32).tobytes()
        named = header.replace(b"map ??", b"map %02d" % number)
        (maps / f"{number:02}.dscalar.nii").write_bytes(named + values)
    series = cifti_series(folder, 200)

    def by_hand(paths):
        arrays = [nib.load(path).get_fdata() for path in paths]
        return np.vstack(
            [np.c_[*[a[:, labels == n].mean(1) for n in range(1, 361)]] for a in arrays]
        )

    for title, images, paths in (
        ("60 CIFTI maps, 360 labels", maps, sorted(maps.iterdir())),
        ("A CIFTI series of 200, 360 labels", series, [series]),
    ):
        compare(title, folder, images, atlas, "nibabel and numpy", lambda p=paths: by_hand(p))


def memory(folder):
    def report(title, images, atlas):
        through = (sys.executable, "-c", PEAK)
        seconds, done = timed(lambda: command(images, atlas, folder, through), folder)
        peak = int(done.stdout) / 2 ** (20 if sys.platform == "darwin" else 10)
        print(f"  {title:<34}{seconds:7.1f} s {peak:6.0f} MB", flush=True)

    print("Peak memory of the command. Its output alone takes 4.3 kB a map.")
    head, coarse = Head(2), Head(4)
    atlas, (image,) = head.labels(folder / "labels.nii.gz"), coarse.maps(folder, 1)
    for count in (180, 1800, 18000):
        maps = Path(tempfile.mkdtemp(dir=folder))
        for number in range(count):
            os.link(image, maps / f"sub-{number}_map.nii.gz")
        report(f"{count:,} maps of 4 mm", maps, atlas)
    surface, _ = cifti_atlas(folder)
    for count in (300, 1200):
        report(f"a 2 mm series of {count:,}", head.series(folder / "bold.nii.gz", count), atlas)
        report(f"a CIFTI series of {count:,}", cifti_series(folder, count), surface)


def main():
    cases = {"labels": labels, "sizes": sizes, "probabilistic": probabilistic, "cifti": dense}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(cases)}; all by default")
    parser.add_argument("--memory", action="store_true", help="the long checks of peak memory")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(cases):
        parser.error(f"unknown cases: {', '.join(unknown)}")
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    for case in [memory] if options.memory else [cases[name] for name in options.cases or cases]:
        with tempfile.TemporaryDirectory() as folder:
            case(Path(folder))


if __name__ == "__main__":
    main()
