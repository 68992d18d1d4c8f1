"""Reads the run of annotated.py's functions, and a stored one with a GPU."""

import sys

import ergscope

run, stored, executable = sys.argv[1:]
report = ergscope.load(run, executable=executable)
regions = report.regions.set_index("name")
assert regions.visits["recurse"] == 3
assert regions.energy_j.dtype == float and regions.energy_j.isna().all()
assert ("Model.forward", "größe\\udc80") in set(report.tree.path)
assert report.kernels.empty and report.kernels.total_s.sum() == 0
assert report.metrics["sum"].tolist() == [2] and report.run["metadata"]["batch"] == "64"
assert set(ergscope.load(run, region="shared", executable=executable).regions.name) == {"shared"}

whole = ergscope.load(stored, executable=executable)
part = ergscope.load(stored, since=0.5, until=whole.run["wall_s"] * 0.75, executable=executable)
assert 0 < part.kernels.calls.sum() < whole.kernels.calls.sum()
assert 0 < whole.kernels.energy_j.sum() < whole.domains.joules.sum()

for path, command, words in [("-absent", executable, "-absent"), (run, "absent", "on PATH")]:
    try:
        ergscope.load(path, executable=command)
        raise AssertionError
    except ergscope.LoadError as error:
        assert words in str(error), error

try:
    ergscope.load(run, sensor="log.csv", executable=executable)
    raise AssertionError
except TypeError as error:
    assert "'sensor'; take sensors, since" in str(error), error
