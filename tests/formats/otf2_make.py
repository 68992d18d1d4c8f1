"""Writes the archives that the corpus lacks, with the OTF2 library: `otf2_make.py CASE`.

The archive is `CASE/traces.otf2`. A tick is a microsecond.
"""

import json
import sys

import _otf2
import otf2
from otf2 import enums

MS = 1000
START = 5_000_000 * MS


class Trace:
    def __init__(self, archive):
        self.archive, self.define = archive, archive.definitions
        self.machine = self.define.system_tree_node("cluster")

    def node(self, name, parent, domain):
        node = self.define.system_tree_node(name, parent=parent)
        self.define.system_tree_node_domain(node, domain)
        return node

    def host(self, name):
        return self.node(name, self.machine, enums.SystemTreeDomain.SHARED_MEMORY)

    def process(self, name, host):
        return self.define.location_group(name, system_tree_parent=host)

    def lane(self, name, group, kind=enums.LocationType.CPU_THREAD):
        location = self.define.location(name, type=kind, group=group)
        return location, self.archive.event_writer_from_location(location)

    def region(self, name, paradigm=enums.Paradigm.USER, role=enums.RegionRole.FUNCTION):
        return self.define.region(name, paradigm=paradigm, region_role=role)

    def comm(self, name, paradigm, members):
        group = self.define.group(
            name, group_type=enums.GroupType.COMM_GROUP, paradigm=paradigm, members=members
        )
        return self.define.comm(name, group=group)

    def world(self, paradigm, locations):
        kind = enums.GroupType.COMM_LOCATIONS
        self.define.group(f"{paradigm}", group_type=kind, paradigm=paradigm, members=locations)

    def sensor(self, process, scope, name, unit, mode, readings, exponent=0):
        member = self.define.metric_member(
            name, unit=unit, metric_mode=mode, value_type=enums.Type.DOUBLE, exponent=exponent
        )
        kind = self.define.metric_class([member], occurrence=enums.MetricOccurrence.ASYNCHRONOUS)
        location, out = self.lane(f"{name} of {scope.name}", process, enums.LocationType.METRIC)
        metric = self.define.metric_instance(
            kind, location, metric_scope=enums.MetricScope.SYSTEM_TREE_NODE, scope=scope
        )
        for ms, value in readings:
            out.metric(at(ms), metric, [float(value)])


def at(ms):
    return START + round(ms * MS)


def visit(out, region, start_ms, end_ms, *inside):
    out.enter(at(start_ms), region)
    for event, *fields in inside:
        getattr(out, event)(at(start_ms), *fields)
    out.leave(at(end_ms), region)


def gpu(trace):
    """Two GPUs. The first draws 100 W, and 300 W from 1 s to 3 s; the second always 50 W."""
    hip, modes, host = enums.Paradigm.HIP, enums.MetricMode, trace.host("n0")
    process = trace.process("Process", host)
    thread, out = trace.lane("Master thread", process)
    gpus = [trace.node(n, host, enums.SystemTreeDomain.ACCELERATOR_DEVICE) for n in "01"]
    context = trace.define.location_group(
        "HIP Context 0",
        location_group_type=enums.LocationGroupType.ACCELERATOR,
        system_tree_parent=gpus[0],
        creating_location_group=process,
    )
    kind = enums.LocationType.ACCELERATOR_STREAM
    (first, one), (second, two) = (trace.lane(f"HIP[0:{n}]", context, kind) for n in (1, 2))
    trace.world(hip, [thread, first, second])
    window = trace.define.rma_win("HIP_WINDOW", comm=trace.comm("HIP", hip, [0, 1, 2]))
    site = trace.define.parameter("callsite id", parameter_type=enums.ParameterType.UINT64)
    main, solve, gemm = trace.region("main"), trace.region("solve"), trace.region("gemm", hip)
    launch = trace.region("hipLaunchKernel", hip, enums.RegionRole.WRAPPER)

    out.enter(at(0), main)
    out.enter(at(900), solve)
    for ms in (900, 950):
        visit(out, launch, ms, ms + 1, ("parameter_unsigned_int", site, 77))
    out.leave(at(3000), solve)
    out.leave(at(4000), main)
    one.rma_get(at(10), window, 0, 4096, 1)
    one.rma_op_complete_blocking(at(12), window, 1)
    one.rma_get(at(20), window, 2, 64, 2)
    one.rma_op_complete_blocking(at(21), window, 2)
    visit(one, trace.region("COMPUTE IDLE", hip, enums.RegionRole.ARTIFICIAL), 21, 2000)
    visit(one, gemm, 2000, 3000, ("parameter_unsigned_int", site, 77))
    visit(two, gemm, 1000, 2000, ("parameter_unsigned_int", site, 77))
    two.rma_put(at(3500), window, 0, 512, 3)
    two.rma_op_complete_blocking(at(3501), window, 3)

    times = range(0, 4001, 10)
    watts = [(ms, 300 if 1000 < ms <= 3000 else 100) for ms in times]
    trace.sensor(process, gpus[0], "power", "W", modes.ABSOLUTE_LAST, watts)
    steps = [(ms, 500) for ms in times]
    trace.sensor(process, gpus[1], "energy", "J", modes.RELATIVE_LAST, steps, exponent=-3)
    total = [(ms, ms * 20) for ms in times]
    trace.sensor(process, host, "AMD RAPL PCKG[0]", "mJ", modes.ACCUMULATED_LAST, total)
    trace.sensor(process, host, "fan", "rpm", modes.ABSOLUTE_POINT, [(0, 900), (10, 1100)])


def mpi(trace):
    """Three ranks on two hosts. Rank 2 sends 20 ms late, and joins the Iallreduce 30 ms late."""
    paradigm, hosts = enums.Paradigm.MPI, [trace.host("n0"), trace.host("n1")]
    lanes = [trace.lane("thread", trace.process(f"p{n}", hosts[n // 2])) for n in range(3)]
    trace.world(paradigm, [location for location, _ in lanes])
    world = trace.comm("MPI_COMM_WORLD", paradigm, [0, 1, 2])
    pair = trace.comm("pair", paradigm, [2, 0])
    window = trace.define.rma_win("window", comm=pair)
    zero, one, two = (out for _, out in lanes)

    def call(out, name, *rest):
        visit(out, trace.region(f"MPI_{name}", paradigm), *rest)

    call(zero, "Irecv", 0, 1, ("mpi_irecv_request", 9))
    call(zero, "Wait", 10, 30.01, ("mpi_irecv", 0, pair, 5, 800, 9))
    call(two, "Send", 30, 30.005, ("mpi_send", 1, pair, 5, 800))
    call(two, "Put", 32, 33, ("rma_put", window, 1, 24, 1))
    call(one, "Isend", 0, 1, ("mpi_isend", 0, world, 1, 16, 4))
    call(one, "Wait", 2, 3, ("mpi_request_cancelled", 4))
    for out, ms in (zero, 40), (one, 40), (two, 70):
        call(out, "Iallreduce", ms, ms + 0.01, ("non_blocking_collective_request", 1))
        done = ("non_blocking_collective_complete", enums.CollectiveOp.ALLREDUCE, world)
        call(out, "Wait", ms + 0.01, 70.02, (*done, 0xFFFFFFFF, 8, 8, 1))
    one.mpi_send(at(80), 0, world, 2, 100)
    zero.mpi_recv(at(81), 1, world, 2, 100)


def turns(trace):
    """Rank 0 has two threads that take turns at four barriers. Rank 1 is always 10 ms late."""
    paradigm, host = enums.Paradigm.MPI, trace.host("n0")
    first, second = trace.process("p0", host), trace.process("p1", host)
    lanes = [trace.lane("a", first), trace.lane("b", first), trace.lane("a", second)]
    trace.world(paradigm, [lanes[0][0], lanes[2][0]])
    world = trace.comm("MPI_COMM_WORLD", paradigm, [0, 1])
    barrier = trace.region("MPI_Barrier", paradigm)
    for turn in range(4):
        for (_, out), ms in (lanes[turn % 2], 100 * turn), (lanes[2], 100 * turn + 10):
            end = at(100 * turn + 11)
            out.enter(at(ms), barrier)
            out.mpi_collective_begin(at(ms))
            out.mpi_collective_end(end, enums.CollectiveOp.BARRIER, world, 0xFFFFFFFF, 0, 0)
            out.leave(end, barrier)


def local(trace):
    """The thread's ids of `a` and `b` are swapped, and its clock runs at half the speed."""
    _, out = trace.lane("thread", trace.process("p", trace.host("n0")))
    a, b, outer = trace.region("a"), trace.region("b"), trace.region("outer")
    table = _otf2.IdMap_Create(_otf2.ID_MAP_SPARSE, 2)
    _otf2.IdMap_AddIdPair(table, a._ref, b._ref)
    _otf2.IdMap_AddIdPair(table, b._ref, a._ref)
    _otf2.DefWriter_WriteMappingTable(out._def_handle, _otf2.MAPPING_REGION, table)
    for ms, offset_ms in (10, -7), (20, 3), (30, 3):
        _otf2.DefWriter_WriteClockOffset(out._def_handle, at(ms), offset_ms * MS, 0.0)
    visit(out, a, 0, 15)
    visit(out, b, 15, 40)
    context = trace.define.calling_context(outer, None, None)
    out.calling_context_enter(at(50), context, 1)
    out.measurement_on_off(at(52), enums.MeasurementMode.OFF)
    out.measurement_on_off(at(55), enums.MeasurementMode.ON)
    out.calling_context_leave(at(60), context)


if __name__ == "__main__":
    case = sys.argv[1]
    with otf2.writer.open(case, timer_resolution=1000 * MS) as opened:
        {"gpu": gpu, "mpi": mpi, "turns": turns, "local": local}[case](Trace(opened))
    print(json.dumps(f"{case}/traces.otf2"))
