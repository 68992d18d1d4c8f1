"""Prints what the field's readers find in profiles: profiles.py "READER FILE..." ..."""

import contextlib
import json
import math
import sys
import warnings

warnings.simplefilter("ignore")


def by_path(graph, table):
    """Each call path's columns, summed over ranks."""
    rows = []
    due = [(root, []) for root in graph.roots]
    while due:
        node, above = due.pop()
        path = [*above, node.frame["name"]]
        own = table[table.index.get_level_values("node") == node]
        sums = own.select_dtypes("number").sum(min_count=1)
        known = {key: float(value) for key, value in sums.items() if not math.isnan(value)}
        rows.append({**known, "path": path, "rows": len(own)})
        due += [(child, path) for child in node.children]
    return rows


def hatchet(file):
    from hatchet import GraphFrame

    read = GraphFrame.from_caliperreader if file.endswith(".cali") else GraphFrame.from_caliper
    frame = read(file)
    frame.tree()
    return {"paths": by_path(frame.graph, frame.dataframe), "metadata": frame.metadata}


def thicket(*files):
    from thicket import Thicket

    runs = Thicket.from_caliperreader(list(files), disable_tqdm=True)
    metadata = json.loads(runs.metadata.to_json(orient="records"))
    return {"paths": by_path(runs.graph, runs.dataframe), "metadata": metadata}


def pycubexr(file):
    from pycubexr import CubexParser

    with CubexParser(file) as cube:
        metrics = {it.name: cube.get_metric_values(it) for it in cube.all_metrics()}
        rows = []
        due = [(cube.get_root_cnodes()[0], [])]
        while due:
            node, above = due.pop()
            row = {"path": [*above, node.region.name]}
            for name, values in metrics.items():
                row[name] = float(values.value(node, convert_to_exclusive=True))
                row[f"{name} (inc)"] = float(values.value(node, convert_to_inclusive=True))
            rows.append(row)
            due += [(child, row["path"]) for child in node.get_children()]
        return {"paths": rows, "locations": [it.type for it in cube.get_locations()]}


# Importing Hatchet takes seconds, so one call answers several questions.
questions = [question.split() for question in sys.argv[1:]]
readers = {"hatchet": hatchet, "thicket": thicket, "pycubexr": pycubexr}
with contextlib.redirect_stdout(sys.stderr):
    answers = [readers[reader](*files) for reader, *files in questions]
print(json.dumps(answers))
