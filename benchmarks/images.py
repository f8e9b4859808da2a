"""Images with no atlas: the whole command beside nilearn's voxelwise Decoder, on simulated maps.

    python benchmarks/images.py [--mm 2] [--seeds 1] [CASE...]

Both run in a fresh process with one thread, on the same five folds of 59 people × 4 classes.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from decode import command, measured
from nilearn.datasets import load_mni152_brain_mask, load_mni152_gm_mask
from scipy.ndimage import distance_transform_edt, gaussian_filter

from eigendecode import Results

PEOPLE, CLASSES, BLOBS = 59, 4, 8
SIGMA = 1 / 2.355  # of a Gaussian, for each millimetre of its full width at half maximum
NOISE = {6: 1.0, 20: 0.6, 50: 0.4}  # the deviation of the fields of each width, in a map
CASES = {  # where each class's blobs lie, their width in mm, and their height
    "cortex-coarse": ("cortex", 30, 0.95),
    "deep-coarse": ("deep", 30, 0.95),
    "cortex-fine": ("cortex", 10, 3.3),
    "deep-fine": ("deep", 10, 3.3),
    "cortex-finest": ("cortex", 5, 12),
    "texture": ("everywhere", 6, 0.08),  # no blobs, but a random field that all people share
}


def simulated(case, mm, seed):
    """Yield each map as an image. People differ in their own field, gain and anatomy."""
    (where, width, height), random = CASES[case], np.random.default_rng(seed)
    template = load_mni152_brain_mask(resolution=mm)
    brain, affine = template.get_fdata() > 0, template.affine
    places = nib.affines.apply_affine(affine, np.argwhere(brain))
    grey = load_mni152_gm_mask(resolution=mm).get_fdata()[brain] > 0
    cerebellum = (places[:, 2] < -28) & (places[:, 1] < -40)
    deep = cerebellum | (mm * distance_transform_edt(brain)[brain] > 32)
    sites = places[grey & (deep == (where == "deep"))]
    centres = sites[random.integers(len(sites), size=(CLASSES, BLOBS))]
    signs = random.choice([-1, 1], (CLASSES, BLOBS))

    def noise():
        field, total, smoothed = random.standard_normal(brain.shape, "f"), 0, 0
        for own, deviation in NOISE.items():
            field = gaussian_filter(field, SIGMA * np.sqrt(own**2 - smoothed**2) / mm, truncate=3)
            total, smoothed = total + deviation * field[brain] / field[brain].std(), own
        return total

    def texture():
        field = gaussian_filter(random.standard_normal(brain.shape), SIGMA * width / mm)[brain]
        return field / field.std()

    def blobs(middles, own_signs):
        squares = np.square(places[:, None] - middles).sum(axis=-1)
        return np.exp(-squares / (2 * (SIGMA * width) ** 2)) @ own_signs

    textures = [texture() for _ in range(CLASSES) if where == "everywhere"]
    for _ in range(PEOPLE):
        own, gain = 0.7 * noise(), random.lognormal(0, 0.25)
        moved = centres + random.normal(0, 2, centres.shape)
        for pattern in textures or map(blobs, moved, signs):
            volume = np.zeros(brain.shape, "f")
            volume[brain] = gain * (height * pattern + own + noise())
            yield nib.Nifti1Image(volume, affine)


def write(case, mm, seed, folder):
    rows = np.arange(PEOPLE * CLASSES)
    table = pd.DataFrame({"subject": rows // CLASSES, "condition": rows % CLASSES})
    table = table.assign(fold=table.subject % 5, path=[f"{row}.nii.gz" for row in rows])
    for path, image in zip(table.path, simulated(case, int(mm), int(seed)), strict=True):
        image.to_filename(Path(folder, path))
    table.to_csv(Path(folder, "images.tsv"), sep="\t", index=False)


def nilearn_score(folder):
    from nilearn.decoding import Decoder

    table, hits = pd.read_csv(Path(folder, "images.tsv"), sep="\t"), []
    table["path"] = [str(Path(folder, path)) for path in table.path]
    for fold in range(5):
        train, test = table[table.fold != fold], table[table.fold == fold]
        decoder = Decoder("ridge_classifier", screening_percentile=100, standardize="zscore_sample")
        decoder.fit(list(train.path), train.condition.to_numpy())
        hits += list(decoder.predict(list(test.path)).astype(int) == test.condition)
    print(np.mean(hits))


def compare(case, mm, seed):
    with tempfile.TemporaryDirectory() as folder:
        measured(__file__, "--write", case, mm, seed, folder)
        os.environ["EIGENDECODE_CACHE"] = f"{folder}/cache"
        _, *ours = command(f"{folder}/images.tsv", "--folds", "fold", out=f"{folder}/results")
        said, *theirs = measured(__file__, "--nilearn", folder)
        scores = Results(f"{folder}/results").score, float(said.split()[-1])
    parts = zip(("ours", "nilearn"), scores, (ours, theirs), strict=True)
    found = (f"{who} {score:.1%} in {s:.0f} s and {gib:.1f} GiB" for who, score, (s, gib) in parts)
    print(f"{case}, {mm} mm, seed {seed}: {'; '.join(found)}", flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--write", *arguments]:
            write(*arguments)
        case ["--nilearn", folder]:
            nilearn_score(folder)
        case _:
            parser = argparse.ArgumentParser(description=__doc__)
            parser.add_argument("cases", nargs="*", default=list(CASES))
            parser.add_argument("--mm", type=int, default=2)
            parser.add_argument("--seeds", type=int, nargs="+", default=[0])
            options = parser.parse_args()
            for case in options.cases:
                for seed in options.seeds:
                    compare(case, options.mm, seed)
