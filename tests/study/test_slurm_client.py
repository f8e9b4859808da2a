"""What can be shown of Slurm without a cluster."""

import pytest

from eigendecode.errors import InputError, TrainingError
from eigendecode.study import slurm


def test_each_of_sbatchs_times_becomes_minutes():
    forms = [90, "90", "89:30", "01:30:00", "1-2", "1-2:05", "1-02:05:01"]
    assert list(map(slurm.in_minutes, forms)) == [90, 90, 90, 90, 1560, 1565, 1566]
    with pytest.raises(InputError, match="not '2h'"):
        slurm.in_minutes("2h")


def test_a_failing_squeue_is_reported_and_not_waited_for_without_end(tmp_path, monkeypatch, caplog):
    (tmp_path / "squeue").write_text("#!/bin/sh\necho Unable to contact controller >&2; exit 1\n")
    (tmp_path / "squeue").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(slurm, "_POLL_SECONDS", 0)
    with pytest.raises(TrainingError, match="contact controller Slurm job 7 may still run"):
        slurm.wait_for("7")
    assert caplog.text.count("squeue failed") == 1
