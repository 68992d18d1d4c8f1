"""Writes one planted process as rocprofv3 would in each of its formats: FOLDER PID STEPS NAME...

A step is a ROCTx range that holds a launch and a copy. The driver lists the GPUs in another order
than their addresses, and the kernels run on the first that it lists.
"""

import json
import pathlib
import sqlite3
import sys

folder, pid, steps, names = pathlib.Path(sys.argv[1]), *map(int, sys.argv[2:4]), sys.argv[4:]
folder.mkdir(parents=True, exist_ok=True)
# Past 2**53, where a double loses nanoseconds.
BOOT = 9_100_000_000_000_001
KERNEL = "void scale<float, " + "long, " * 900 + "2>(float*, int)"
AGENTS = [
    (0, "CPU", 0, "EPYC, 64 cores"),
    (1, "GPU", 0x8500, "MI300X"),
    (2, "GPU", 0x500, "MI300X"),
]
HIP, MARKER, COPY = "HIP_RUNTIME_API_EXT", "MARKER_CORE_RANGE_API", "MEMORY_COPY"
KINDS = {
    "NONE": [],
    HIP: ["hipLaunchKernel", "hipMemcpy"],
    COPY: ["MEMORY_COPY_NONE", "MEMORY_COPY_HOST_TO_DEVICE"],
    MARKER: ["roctxMarkA", "roctxThreadRangeA"],
}
# Each counter has two instances.
COUNTERS = {"SQ_WAVES": 8.0, "VALUBusy": 20.0}

calls, kernels, copies = [], [], []
for step in range(steps):
    at, ids = BOOT + step * 100_000, 10 * step
    calls += [
        (HIP, 0, None, ids + 2, at + 1000, at + 3000),
        (HIP, 1, None, ids + 3, at + 50_000, at + 60_000),
        (MARKER, 1, "step", ids + 1, at, at + 90_000),
        (MARKER, 0, "done", ids + 4, at + 91_000, at + 91_000),
    ]
    kernels.append((step + 1, ids + 2, at + 5000, at + 45_001))
    copies.append((ids + 3, at + 51_000, at + 59_000))
for index, name in enumerate(names):
    calls.append(
        (
            MARKER,
            1,
            name,
            10 * steps + index,
            BOOT + 92_000 + 10 * index,
            BOOT + 92_005 + 10 * index,
        )
    )


def table(kind, header, rows):
    def line(cells):
        return ",".join(f'"{it}"' if isinstance(it, str) else str(it) for it in cells) + "\n"

    text = "".join(map(line, [header.split(), *rows]))
    (folder / f"{pid}_{kind}.csv").write_text(text, encoding="utf-8")


def write_tables():
    times = "Correlation_Id Start_Timestamp End_Timestamp"
    header = "Node_Id Logical_Node_Id Agent_Type Simd_Count Location_Id Domain Name Product_Name"
    table(
        "agent_info",
        header,
        [(n, n, kind, 0, place, 0, model, model) for n, kind, place, model in AGENTS],
    )
    for kind, domain in (("hip_api_trace", HIP), ("marker_api_trace", MARKER)):
        rows = [
            (it[0], it[2] or KINDS[HIP][it[1]], pid, pid, *it[3:])
            for it in calls
            if it[0] == domain
        ]
        table(kind, f"Domain Function Process_Id Thread_Id {times}", rows)
    sizes = " ".join(f"{it}_Size_{axis}" for it in ("Workgroup", "Grid") for axis in "XYZ")
    header = f"Kind Agent_Id Queue_Id Stream_Id Dispatch_Id Kernel_Name {times} LDS_Block_Size"
    rows = [
        ("KERNEL_DISPATCH", "Agent 1", 4, 3, n, KERNEL, *rest, 512, 0, 24, 64, 1, 1, 650, 2, 1)
        for n, *rest in kernels
    ]
    table("kernel_trace", f"{header} Scratch_Size VGPR_Count {sizes}", rows)
    rows = [(COPY, KINDS[COPY][1], 3, "Agent 0", "Agent 1", *it) for it in copies]
    table(
        "memory_copy_trace",
        f"Kind Direction Stream_Id Source_Agent_Id Destination_Agent_Id {times}",
        rows,
    )
    rows = [
        (n, "Agent 1", KERNEL, name, 2 * value, *rest)
        for n, *rest in kernels
        for name, value in COUNTERS.items()
    ]
    table(
        "counter_collection",
        f"Dispatch_Id Agent_Id Kernel_Name Counter_Name Counter_Value {times}",
        rows,
    )
    header = "Name Calls TotalDurationNs AverageNs Percentage MinNs MaxNs StdDev"
    table("kernel_stats", header, [(KERNEL, steps, 1, 1, 100, 1, 1, 0)])


def write_json():
    def timed(correlation, start, end):
        ids = {"internal": correlation, "external": 0}
        return {
            "thread_id": pid,
            "correlation_id": ids,
            "start_timestamp": start,
            "end_timestamp": end,
        }

    def of_kind(domain, operation, times):
        return {"kind": list(KINDS).index(domain), "operation": operation, **timed(*times)}

    def dispatch(number, *times):
        info = {"agent_id": {"handle": 701}, "queue_id": {"handle": 4}, "kernel_id": 9}
        info |= {"dispatch_id": number, "private_segment_size": 0, "group_segment_size": 512}
        info |= {
            "workgroup_size": {"x": 64, "y": 1, "z": 1},
            "grid_size": {"x": 650, "y": 2, "z": 1},
        }
        return {**timed(*times), "dispatch_info": info, "stream_id": {"handle": 3}}

    values = [{"counter_id": {"handle": n}, "value": it} for n, it in enumerate(COUNTERS.values())]
    ends = {"src_agent_id": {"handle": 700}, "dst_agent_id": {"handle": 701}, "bytes": 4096}
    process = {
        "metadata": {"node": {"hostname": folder.name}, "pid": pid, "command": ["./app", "-n"]},
        "agents": [
            {"id": {"handle": 700 + n}, "type": 1 + (kind == "GPU"), "logical_node_id": n}
            | {"location_id": place, "domain": 0, "product_name": model}
            for n, kind, place, model in AGENTS
        ],
        "counters": [{"id": {"handle": n}, "name": name} for n, name in enumerate(COUNTERS)],
        "strings": {
            "buffer_records": [{"kind": kind, "operations": it} for kind, it in KINDS.items()],
            "marker_api": [{"key": it[3], "value": it[2]} for it in calls if it[2]],
        },
        "kernel_symbols": [
            {
                "kernel_id": 9,
                "kernel_name": "_Z5scale.kd",
                "formatted_kernel_name": KERNEL,
                "arch_vgpr_count": 24,
            }
        ],
        "callback_records": {
            "counter_collection": [
                {"dispatch_data": dispatch(*it), "records": 2 * values} for it in kernels
            ]
        },
        "buffer_records": {
            "kernel_dispatch": [dispatch(*it) for it in kernels],
            "hip_api": [of_kind(*it[:2], it[3:]) for it in calls if it[0] == HIP],
            "marker_api": [of_kind(*it[:2], it[3:]) for it in calls if it[0] == MARKER],
            "memory_copy": [of_kind(COPY, 1, it) | ends for it in copies],
            "scratch_memory": [],
        },
    }
    whole = {"rocprofiler-sdk-tool": [process]}
    (folder / f"{pid}_results.json").write_text(json.dumps(whole))
    (folder.parent / f"sorted-{pid}.json").write_text(json.dumps(whole, sort_keys=True, indent=1))


def write_database():
    database = sqlite3.connect(folder / f"{pid}_results.db")
    database.execute("pragma page_size = 1024")
    database.execute("pragma synchronous = off")
    created = set()

    def add(name, /, **row):
        name = f"rocpd_{name}_0000_{pid}"
        if name not in created:
            created.add(name)
            columns = "".join(f',\n "{it}"' for it in row if it != "id")
            database.execute(
                f'create table `{name}` ("id" integer primary key, "guid" text{columns})'
            )
        columns, marks = ", ".join(f'"{it}"' for it in row), ", ".join("?" * len(row))
        return database.execute(
            f"insert into `{name}` ({columns}) values ({marks})", [*row.values()]
        ).lastrowid

    def event(domain, correlation, message=None):
        more = json.dumps({"message": message} if message else {})
        return add(
            "event",
            category_id=strings[domain],
            stack_id=correlation,
            correlation_id=0,
            extdata=more,
        )

    texts = [*KINDS, *(name for names in KINDS.values() for name in names)]
    strings = {text: add("string", string=text) for text in texts}
    add("info_node", hostname=folder.name)
    environment = json.dumps({"SLURM_PROCID": str(pid + 100), "TOKEN": "secret"})
    add("info_process", id=pid, pid=pid, command="./app -n", environment=environment)
    add("info_thread", id=1, tid=pid)
    for n, kind, place, model in AGENTS:
        more = json.dumps({"location_id": place, "domain": 0})
        add("info_agent", id=n, type=kind, logical_index=n, product_name=model, extdata=more)
    add(
        "info_kernel_symbol",
        id=9,
        kernel_name="_Z5scale.kd",
        display_name=KERNEL,
        arch_vgpr_count=24,
    )
    counters = {add("info_pmc", name=name): value for name, value in COUNTERS.items()}
    track = add("track", tid=1)
    for domain, operation, message, correlation, start, end in calls:
        known = event(domain, correlation, message)
        if start == end:
            add("sample", track_id=track, timestamp=start, event_id=known)
        else:
            name = strings[KINDS[domain][operation]]
            add("region", tid=1, start=start, end=end, name_id=name, event_id=known)
    sizes = zip(
        (f"{it}_size_{axis}" for it in ("workgroup", "grid") for axis in "xyz"),
        (64, 1, 1, 650, 2, 1),
        strict=True,
    )
    launch = dict(
        sizes, agent_id=1, kernel_id=9, stream_id=3, private_segment_size=0, group_segment_size=512
    )
    for _, correlation, start, end in kernels:
        known = event("NONE", correlation)
        add("kernel_dispatch", start=start, end=end, event_id=known, **launch)
        for counter, value in 2 * [*counters.items()]:
            add("pmc_event", event_id=known, pmc_id=counter, value=value)
    ends = {"src_agent_id": 0, "dst_agent_id": 1, "size": 4096, "name_id": strings[KINDS[COPY][1]]}
    for correlation, start, end in copies:
        add("memory_copy", start=start, end=end, event_id=event(COPY, correlation), **ends)
    database.commit()


write_tables()
write_json()
write_database()
