"""A study on a real Slurm cluster. `make test-slurm` starts one."""

import os
import subprocess
import sys
import time

import pandas as pd
import pytest

from eigendecode import Results
from eigendecode.errors import InputError

pytestmark = pytest.mark.slurm
STUDY = {
    "grids": {"models": ["linear", "mlp"], "select": "prune", "keep": [2, 3, 4, 6, 8], "width": 8},
    "runs": 8,  # enough work that a job is still training when the signal arrives
    "epochs": None,
    "ablation": True,
    "final_model": True,
}
SBATCH = {"partition": "main", "time": "02:00:00"}
ON_SLURM = {"executor": "slurm", "jobs": 2, "compile": False, "slurm": SBATCH}
INHERITED = {  # from a job that the command runs in, and from a user's shell profile
    "SLURM_MEM_PER_NODE": "1",
    "SLURM_MEM_PER_CPU": "1",
    "SLURM_CPU_BIND": "mask_cpu:0xF000",
    "SQUEUE_STATES": "FAILED",
}


def running_jobs():
    command = ["squeue", "--noheader", "--states=RUNNING", "--name=eigendecode", "--format=%i"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()


@pytest.fixture(scope="module")
def local(shared_lab):
    return shared_lab.fits(shared_lab.run("local", **STUDY))


@pytest.fixture
def started(lab):
    """The command, and its process once the first stack is stored."""
    study = lab.write(**STUDY, execution=ON_SLURM)
    command = [sys.executable, "-m", "eigendecode", "run", study, "--no-report"]
    environment = os.environ | INHERITED
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        while not list(lab.folder.glob("out/fits/*.safetensors")):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.02)
        yield command, process


def test_a_cancelled_job_is_reported_and_the_same_command_gives_the_local_results(
    lab, local, started
):
    command, process = started
    job = running_jobs()[0]
    subprocess.run(["scancel", "--signal=KILL", job], check=True)
    assert f"ended early: {job}" in process.communicate()[1]
    assert process.returncode == 1
    subprocess.run(command, check=True)
    pd.testing.assert_frame_equal(local, lab.fits(Results(lab.folder / "out")), check_exact=True)


def test_a_job_at_its_time_limit_is_requeued(lab, local, started):
    _, process = started
    job = running_jobs()[0]
    subprocess.run(["scancel", "--signal=USR2", job], check=True)  # Slurm's warning
    assert process.wait() == 0, process.stderr.read()
    assert "Restarts=1" in subprocess.check_output(["scontrol", "show", "job", job], text=True)
    pd.testing.assert_frame_equal(local, lab.fits(Results(lab.folder / "out")), check_exact=True)


def test_a_partition_that_does_not_exist_gets_a_message(lab):
    with pytest.raises(InputError, match="partition"):
        lab.run(execution=ON_SLURM | {"slurm": {"partition": "absent"}})
