"""Debian's programs, each with an input that takes it about `seconds`."""

import os
import random
from dataclasses import dataclass
from pathlib import Path

QUERY = """
create table t as with recursive n(i) as (select 1 union all select i + 1 from n where i < {rows})
  select i, i * 7919 % 100003 as k, printf('%x', i * 104729 % 1000003) as v from n;
create index by_v on t(v);
select count(*), sum(a.k) from t a join t b on a.v = b.v where a.k % 3 = 0;
select k % 10, count(distinct v), avg(i) from t group by 1 order by 2, 1;
"""

NUMPY = """
import numpy as np

def smooth(grid):
    for _ in range(20):
        grid[1:-1, 1:-1] = (grid[:-2, 1:-1] + grid[2:, 1:-1] + grid[1:-1, :-2] + grid[1:-1, 2:]) / 4

def spectrum(grid):
    return np.abs(np.fft.fft2(grid)).sum()

def rank(grid):
    return np.sort(grid, axis=None)[::1000].sum()

generator, total = np.random.default_rng(5), 0.0
for _ in range({steps}):
    grid = generator.random((600, 600))
    smooth(grid)
    total += spectrum(grid) + rank(grid) + (grid[:200] @ grid[:, :200]).trace()
print(f"{{total:.8e}}")
"""

MELT = """
units lj
atom_style atomic
lattice fcc 0.8442
region box block 0 14 0 14 0 14
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 1.44 87287 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0 2.5
neigh_modify delay 0 every 20 check no
fix 1 all nve
run {steps}
print "$(pe) $(temp)" file /dev/stdout
"""

# One process, which starts no daemon and uses no network.
ALONE = {
    "OMPI_MCA_ess_singleton_isolated": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMP_NUM_THREADS": "1",
}
ENVIRONMENT = os.environ | ALONE


@dataclass
class Program:
    name: str
    command: list[str]


def prepare(folder: Path, seconds: float) -> list[Program]:
    generator = random.Random(5)
    words = [f"{generator.getrandbits(24):x}" for _ in range(20_000)]
    (folder / "text").write_text(" ".join(generator.choices(words, k=int(260_000 * seconds))))
    (folder / "script.py").write_text(NUMPY.format(steps=int(14 * seconds)))
    (folder / "melt.in").write_text(MELT.format(steps=int(190 * seconds)))
    query = QUERY.format(rows=int(450_000 * seconds))
    return [
        Program("xz", ["xz", "-T2", "--block-size=2M", "-c", "text"]),
        Program("sqlite3", ["sqlite3", ":memory:", query]),
        Program("numpy", ["/usr/bin/python3", "script.py"]),
        Program("lammps", ["lmp", "-in", "melt.in", "-log", "none", "-screen", "none"]),
    ]
