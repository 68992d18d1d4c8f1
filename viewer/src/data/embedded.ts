// A run inside the HTML file: the server's answers for the whole run, from which the page
// answers the same questions itself.

import type { Measured, Report } from "./report";
import type { Arrows, Curve, Packed, Query, RangeEnergy, Row, Search, Source } from "./source";
import {
  type Span,
  type Timeline,
  type Visit,
  firstFrom,
  matching,
  measuredNs,
  unpack,
} from "./source";

interface File {
  report: Report;
  names: Source["shortNames"];
  timeline: Timeline;
  rows: Packed<Row>[];
  power: Packed<Curve>[];
  arrows: Arrows;
}

async function inflate(base64: string): Promise<File> {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return (await new Response(stream).json()) as File;
}

export async function embedded(base64: string): Promise<Source> {
  const file = await inflate(base64).catch(() => {
    throw new Error(
      "The run in this file cannot be read. The file is damaged, or the browser is from before 2023.",
    );
  });
  const { report, timeline, arrows } = file;
  const rows = file.rows.map(unpack<Row>);
  const curves = file.power.map(unpack<Curve>);
  return {
    report,
    shortNames: file.names,
    timeline: Promise.resolve(timeline),
    rows: (ids) => Promise.resolve(ids.map((id) => rows[id])),
    power: (ids) => Promise.resolve(ids.map((id) => curves[id])),
    arrows: (lanes, query) => Promise.resolve(thin(arrows, new Set(lanes), query)),
    find: (search) => Promise.resolve(find(rows, matching(timeline, search.text), search)),
    range: (span) => Promise.resolve(range(timeline, curves, span)),
  };
}

/** Keeps one arrow a step for each lane and direction. */
function thin(all: Arrows, lanes: Set<number>, { from, to, step }: Query): Arrows {
  const steps = Math.ceil((to - from) / step) + 1;
  const slot = (lane: number, time: number, direction: number) =>
    lanes.has(lane) && time >= from && time <= to
      ? (2 * lane + direction) * steps + Math.floor((time - from) / step)
      : null;
  const taken = new Set<number>();
  const kept: number[] = [];
  let thinned = all.thinned;
  for (let i = 0; i < all.kind.length && all.from_ns[i] <= to; i++) {
    const place =
      slot(all.to_lane[i], all.to_ns[i], 1) ?? slot(all.from_lane[i], all.from_ns[i], 0);
    if (place === null) continue;
    if (taken.has(place)) thinned = true;
    else kept.push(i);
    taken.add(place);
  }
  const pick = (column: number[]) => kept.map((i) => column[i]);
  return {
    kind: pick(all.kind),
    from_lane: pick(all.from_lane),
    from_ns: pick(all.from_ns),
    to_lane: pick(all.to_lane),
    to_ns: pick(all.to_ns),
    thinned,
  };
}

/** The nearest match after, or before, `at` and `row`, in the order of start and then row. */
function find(rows: Row[], matches: boolean[], search: Search): Visit | null {
  const direction = search.back ? -1 : 1;
  let best: Visit | null = null;
  for (const [row, { start, end, name }] of rows.entries()) {
    const isTieEarlier = search.back ? row < search.row : row <= search.row;
    let i = firstFrom(start, search.at + (isTieEarlier ? 1 : 0)) - (search.back ? 1 : 0);
    while (i >= 0 && i < start.length && !matches[name[i]]) i += direction;
    if (i < 0 || i >= start.length) continue;
    if (!best || (search.back ? start[i] >= best.start_ns : start[i] < best.start_ns)) {
      best = { row, start_ns: start[i], length_ns: end[i] - start[i], name: name[i] };
    }
  }
  return best;
}

function integrate(curve: Curve, { from, to }: Span): { joules: Measured; knownNs: number } {
  const { start, end } = curve;
  let [joules, knownNs] = [0, 0];
  for (let i = firstFrom(end, from); i < end.length && start[i] < to; i++) {
    const overlap = Math.min(to, end[i]) - Math.max(from, start[i]);
    if (overlap <= 0) continue;
    const share = overlap / (end[i] - start[i]);
    joules += share * curve.joules[i];
    knownNs += overlap - share * curve.unknown[i];
  }
  return { joules: knownNs > 0 ? joules : null, knownNs };
}

function range(timeline: Timeline, curves: Curve[], span: Span): RangeEnergy {
  const all = curves.map((curve) => integrate(curve, span));
  const counted = all.filter((_, id) => timeline.curves[id].counted);
  const known = counted.flatMap(({ joules }) => joules ?? []);
  return {
    total_j: known.length > 0 ? known.reduce((sum, joules) => sum + joules) : null,
    partial: counted.some(({ knownNs }) => knownNs < 0.999 * measuredNs(timeline, span)),
    joules: all.map(({ joules }) => joules),
  };
}
