// What the page asks of a run, whether it is served or lies in the file. Times are nanoseconds
// from the run's start.

import type { Measured, Report } from "./report";

export interface Lane {
  kind: "thread" | "stream" | "ranges";
  process: string;
  label: string;
  host: string;
  rank: number | null;
  first_row: number;
  rows: number;
}

export interface Timeline {
  start_ns: number;
  end_ns: number;
  names: { text: string; kind: string }[];
  lanes: Lane[];
  curves: { name: string; host: string | null; counted: boolean }[];
  notes: string[];
  narrowed: string | null;
  paused: [from: number, to: number][];
}

export interface Span {
  from: number;
  to: number;
}

/** A span of time, and the length below which its detail may be merged. */
export interface Query extends Span {
  step: number;
}

/** Pieces in time order that never overlap. */
export interface Pieces {
  start: Float64Array;
  end: Float64Array;
}

export interface Row extends Pieces {
  name: number[];
  /** Visits in the piece; above 1 it is merged. */
  count: number[];
  idle: number[];
}

export interface Curve extends Pieces {
  joules: number[];
  unknown: number[];
  low_w: number[];
  high_w: number[];
}

/** Pieces as they travel: each starts `gap` after the end of the last. */
export type Packed<T extends Pieces> = Omit<T, keyof Pieces> & { gap: number[]; length: number[] };

export interface Arrows {
  /** 0 for a launch, 1 for a message. */
  kind: number[];
  from_lane: number[];
  from_ns: number[];
  to_lane: number[];
  to_ns: number[];
  thinned: boolean;
}

export interface Visit {
  row: number;
  start_ns: number;
  length_ns: number;
  name: number;
}

export interface Search {
  text: string;
  at: number;
  row: number;
  back: boolean;
}

export interface RangeEnergy {
  total_j: Measured;
  partial: boolean;
  joules: Measured[];
}

export interface Source {
  report: Report;
  shortNames: [whole: string, short: string][];
  /** Resolves once the timeline is indexed, which the other methods need. */
  timeline: Promise<Timeline>;
  rows(ids: number[], query: Query): Promise<Row[]>;
  power(ids: number[], query: Query): Promise<Curve[]>;
  arrows(lanes: number[], query: Query): Promise<Arrows>;
  find(search: Search): Promise<Visit | null>;
  range(span: Span): Promise<RangeEnergy>;
}

export function unpack<T extends Pieces>({ gap, length, ...columns }: Packed<T>): T {
  const start = new Float64Array(gap.length);
  const end = new Float64Array(gap.length);
  let last = 0;
  for (let i = 0; i < gap.length; i++) {
    start[i] = last + gap[i];
    last = end[i] = start[i] + length[i];
  }
  return { ...columns, start, end } as unknown as T;
}

/** The first place in `sorted` whose value is `value` or more. */
export function firstFrom(sorted: ArrayLike<number>, value: number): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The part of `span` in which measuring was not paused. */
export function measuredNs({ paused }: Timeline, { from, to }: Span): number {
  const overlaps = paused.map(([start, end]) =>
    Math.max(0, Math.min(to, end) - Math.max(from, start)),
  );
  return overlaps.reduce((rest, overlap) => rest - overlap, to - from);
}

/** For each name, whether it contains `text`, ignoring case. */
export function matching(timeline: Timeline, text: string): boolean[] {
  const wanted = text.toLowerCase();
  return timeline.names.map((name) => name.text.toLowerCase().includes(wanted));
}
