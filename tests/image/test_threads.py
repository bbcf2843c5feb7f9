import os

import pytest

from napari_affine_match.image.threads import usable_cores

V1 = {
    "proc/self/cgroup": "2:cpu,cpuacct:/job\n0::/",
    "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
}
V2 = {"proc/self/cgroup": "0::/job/step\n", "sys/fs/cgroup/job/step/cpu.max": "max 100000\n"}


@pytest.mark.parametrize(
    ("variables", "files", "cores"),
    [
        ({}, {}, 16),
        ({"OMP_NUM_THREADS": "4,2"}, {}, 4),
        ({"OMP_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "3"}, {}, 3),
        ({"OMP_NUM_THREADS": "many", "NUMBA_NUM_THREADS": "99"}, {}, 16),
        ({}, V2, 16),
        ({}, V2 | {"sys/fs/cgroup/job/cpu.max": "250000 100000\n"}, 3),
        ({}, V1 | {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "-1\n"}, 16),
        ({"OMP_NUM_THREADS": "8"}, V1 | {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "50000\n"}, 1),
    ],
)
def test_the_thread_count_keeps_to_every_limit(variables, files, cores, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    for name in "OMP_NUM_THREADS", "NUMBA_NUM_THREADS":
        monkeypatch.setenv(name, variables.get(name, ""))
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == cores
