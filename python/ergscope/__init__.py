"""Names the parts of a program for ``ergscope run``, and reads its reports.

    import ergscope

    @ergscope.region
    def step(): ...

    with ergscope.region("load"):
        ...

Outside ``ergscope run`` the annotations record nothing.
"""

from ._calls import begin, end, is_measured, mark, metadata, metric, pause, resume
from ._command import LoadError
from ._dask import dask_frame
from ._load import Report, load
from ._regions import Region, region

__all__ = [
    "LoadError",
    "Region",
    "Report",
    "begin",
    "dask_frame",
    "end",
    "is_measured",
    "load",
    "mark",
    "metadata",
    "metric",
    "pause",
    "region",
    "resume",
]
