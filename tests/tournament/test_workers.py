import psutil
import pytest

from arena.workers.machine import memory_for_workers, usable_cores
from commands import write


@pytest.mark.parametrize(
    ("groups", "files", "limit"),
    [
        ("0::/slurm/job_7/step_0", {"slurm/job_7/memory.max": 5000, "slurm/job_7/step_0/memory.max": "max"}, 5000),
        ("0::/", {"memory.max": 3000}, 3000),
        ("5:cpu:/a\n4:memory:/job", {"memory/job/memory.limit_in_bytes": 2000, "cpu/a/memory.limit_in_bytes": 1}, 2000),
        ("4:memory:/docker/not-mounted-here", {"memory/memory.limit_in_bytes": 1000}, 1000),
        ("0::/", {"memory.max": "max"}, psutil.virtual_memory().total),
    ],
)
def test_workers_get_a_share_of_their_control_group_s_memory(tmp_path, groups, files, limit):
    write(tmp_path / "proc/self/cgroup", groups)
    for name, content in files.items():
        write(tmp_path / "sys/fs/cgroup" / name, f"{content}\n")
    assert memory_for_workers(root=tmp_path) == 0.8 * limit
    assert memory_for_workers(500, tmp_path) == 400


@pytest.mark.parametrize(
    ("group", "files", "most"),
    [
        ("0::/job/step", {"job/cpu.max": "50000 100000", "job/step/cpu.max": "max 100000"}, 1),
        ("3:cpu,cpuacct:/", {"cpu,cpuacct/cpu.cfs_quota_us": "100000", "cpu,cpuacct/cpu.cfs_period_us": "100000"}, 1),
        ("3:cpu,cpuacct:/", {"cpu,cpuacct/cpu.cfs_quota_us": "-1", "cpu,cpuacct/cpu.cfs_period_us": "100000"}, 10**6),
        ("0::/", {"cpu.max": "150000 100000"}, 2),
    ],
)
def test_the_default_number_of_workers_respects_a_quota(tmp_path, group, files, most):
    write(tmp_path / "proc/self/cgroup", group)
    for name, text in files.items():
        write(tmp_path / "sys/fs/cgroup" / name, text)
    assert usable_cores(tmp_path) == min(most, len(psutil.Process().cpu_affinity()))
