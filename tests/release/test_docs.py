"""The manual is true: its examples run, and what it quotes is in the source."""

import ast
import os
import re
import shlex
import shutil
import subprocess
import tomllib
from contextlib import redirect_stdout
from pathlib import Path

import matplotlib.pyplot as plt
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import eigendecode
from eigendecode import limits
from eigendecode.cli import app, main
from eigendecode.datasets.example import write_example

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMAND = re.compile(r"^(?:\$ )?eigendecode (.*)$", re.MULTILINE)


def read(name):
    return (ROOT / name).read_text(encoding="utf-8")


def blocks(page, *languages):
    tokens = MarkdownIt().parse(read(page))
    return [token for token in tokens if token.type == "fence" and token.info in languages]


def pages_with(*languages):
    found = [page for page in PAGES if blocks(page, *languages)]
    return pytest.mark.parametrize("page", found, ids=lambda page: page.name)


def arguments_and_output(line):
    arguments, _, output = line.partition(" > ")
    return shlex.split(arguments, comments=True), output.strip()


def run_bash(script):
    """`eigendecode` lines run in this process, which spares each one the import of PyTorch."""
    for position, part in enumerate(COMMAND.split(script.replace("\\\n", ""))):
        if position % 2:
            arguments, output = arguments_and_output(part)
            with Path(output or os.devnull).open("w", encoding="utf-8") as to, redirect_stdout(to):
                main(arguments)
        elif part.strip():
            subprocess.run(["bash", "-euo", "pipefail", "-c", part], check=True)


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    write_example(folder)
    return folder


@pages_with("python", "bash")
def test_the_examples_of_a_page_run_in_order(page, example, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(example, tmp_path / "example"))
    names = {}
    for block in blocks(page, "python", "bash"):
        if block.info == "bash":
            run_bash(block.content)
        else:  # the padding makes a traceback show the line of the page
            exec(compile("\n" * (block.map[0] + 1) + block.content, page, "exec"), names)
    plt.close("all")


@pages_with("console")
def test_commands_that_cannot_run_here_have_real_options(page):
    for block in blocks(page, "console"):
        for line in COMMAND.findall(block.content.replace("\\\n", "")):
            app.parse_args(arguments_and_output(line)[0], exit_on_error=False)


def test_troubleshooting_quotes_real_messages():
    sources = (ROOT / "src").rglob("*.py")
    nodes = (node for path in sources for node in ast.walk(ast.parse(read(path))))
    texts = [ast.unparse(n) for n in nodes if isinstance(n, ast.JoinedStr | ast.Constant)]
    quotes = re.findall(r"^\| `([^`]+)` \|", read("docs/troubleshooting.md"), re.MULTILINE)
    patterns = [".*".join(map(re.escape, quote.split("…"))) for quote in quotes]
    assert len(patterns) > 10
    assert [p for p in patterns if not re.search(p, "\n".join(texts))] == []


def test_every_limit_is_stated():
    stated = re.findall(r"\| ([\d,]+)\b", read("docs/limits.md"))
    values = {name: value for name, value in vars(limits).items() if name.startswith("MAX_")}
    assert values
    assert [name for name, value in values.items() if f"{value:,}" not in stated] == []


def test_one_version_is_named_everywhere():
    version = eigendecode.__version__
    assert tomllib.loads(read("pyproject.toml"))["project"]["version"] == version
    assert f"\nversion: {version}\n" in read("CITATION.cff")
    assert f"\n## {version}\n" in read("CHANGELOG.md")


@pytest.mark.filterwarnings("ignore")
def test_the_recipe_takes_simulated_fmriprep_output_to_a_result(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random, brain = np.random.default_rng(0), np.pad(np.ones((4, 4, 4)), 2)
    motion = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]
    events = pd.DataFrame({"onset": range(10, 90, 20), "duration": 10, "trial_type": [*"abab"]})
    for subject in range(1, 7):
        raw = Path(f"bids/sub-{subject}/func/sub-{subject}_task-objects")
        made = Path("bids/derivatives/fmriprep", *raw.parts[1:])
        for stem in (raw, made):
            stem.parent.mkdir(parents=True)
        run = 1000 + random.normal(size=(*brain.shape, 50))
        for onset, _, condition in events.to_numpy():
            run[slice(4) if condition == "a" else slice(4, 8), ..., onset // 2 + 2 :][..., :5] += 5
        bold = f"{made}_space-MNI152NLin2009cAsym_desc-preproc_bold"
        nib.save(nib.Nifti1Image(run * brain[..., None], np.diag([8, 8, 8, 1])), f"{bold}.nii.gz")
        Path(f"{bold}.json").write_text('{"RepetitionTime": 2}')
        events.to_csv(f"{raw}_events.tsv", sep="\t", index=False)
        confounds = pd.DataFrame(random.normal(size=(50, 6)), columns=motion)
        confounds.to_csv(f"{made}_desc-confounds_timeseries.tsv", sep="\t", index=False)
    (recipe,), (*_, command) = (blocks("docs/first-level.md", kind) for kind in ("py", "console"))
    exec(recipe.content, {})
    run_bash(command.content.strip() + " --model linear --keep all --folds 3 --no-report --jobs 1")
    assert eigendecode.Results("results").score == pytest.approx(1)
