"""Sums an OTF2 archive up with the `otf2` package, and prints that as JSON."""

import json
import sys
from collections import Counter, defaultdict

import otf2
from otf2 import enums, events


def hosts_of(group):
    node = group.system_tree_parent
    while node:
        yield f"{node.class_name} {node.name}"
        node = node.parent


def sums(trace):
    ticks = trace.definitions.clock_properties.timer_resolution
    regions = defaultdict(lambda: {"seconds": 0, "visits": 0, "counters": Counter()})
    stacks, counts, readings = defaultdict(list), defaultdict(dict), defaultdict(list)
    kinds, sent, received, collectives = Counter(), Counter(), Counter(), Counter()
    for place, event in trace.events:
        kinds[type(event).__name__] += 1
        if isinstance(event, events.Enter):
            stacks[place].append((event, dict(counts[place])))
        elif isinstance(event, events.Leave):
            entry, before = stacks[place].pop()
            assert entry.region is event.region, f"{event} does not nest"
            region = regions[event.region.name]
            region["visits"] += 1
            region["seconds"] += (event.time - entry.time) / ticks
            for name, count in before.items():
                region["counters"][name] += counts[place][name] - count
        elif isinstance(event, events.Metric):
            for member, value in zip(event.metric.members, event.values, strict=True):
                counts[place][member.name] = value
                if place.type == enums.LocationType.METRIC:
                    readings[f"{member.name} in {member.unit}"].append(value)
        elif isinstance(event, events.MpiSend | events.MpiIsend):
            peer = event.communicator.location(event.receiver)
            sent[f"{place.group.name} to {peer.group.name}"] += event.msg_length
        elif isinstance(event, events.MpiRecv | events.MpiIrecv):
            peer = event.communicator.location(event.sender)
            received[f"{peer.group.name} to {place.group.name}"] += event.msg_length
        elif isinstance(event, events.MpiCollectiveEnd | events.NonBlockingCollectiveComplete):
            assert place.group in [member.group for member in event.communicator.group.members]
            collectives[str(event.collective_op).split(".")[-1]] += 1
    assert not any(stacks.values()), "a region is left open"
    return {
        "regions": regions,
        "events": kinds,
        "sent": sent,
        "received": received,
        "collectives": collectives,
        "readings": {name: [it[0], max(it), it[-1]] for name, it in readings.items()},
        "locations": [
            "/".join(reversed([it.name, it.group.name, *hosts_of(it.group)]))
            for it in trace.definitions.locations
        ],
    }


if __name__ == "__main__":
    with otf2.reader.open(sys.argv[1]) as opened:
        print(json.dumps(sums(opened)))
