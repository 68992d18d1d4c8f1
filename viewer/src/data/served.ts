// A run behind `ergscope view`'s server. Addresses are relative, so they carry its token.

import type { Report } from "./report";
import type { Arrows, Curve, Packed, Query, RangeEnergy, Row, Source } from "./source";
import { type Timeline, type Visit, unpack } from "./source";

const MAX_IDS = 512;
const MAX_STEPS_IN_ALL = 1 << 20;

async function get<T>(path: string, parameters: Record<string, string | number> = {}): Promise<T> {
  const query = Object.entries(parameters).map(([key, it]) => `${key}=${encodeURIComponent(it)}`);
  const response = await fetch(`api/${path}?${query.join("&")}`).catch(() => {
    throw new Error("The server does not answer. Is `ergscope view` still running?");
  });
  if (!response.ok) throw new Error(await response.text());
  return (await response.json()) as T;
}

/** Asks for `ids` in as many requests as the server's limits need. */
function inBatches<T>(path: string, ids: number[], query: Query): Promise<T[]> {
  const steps = Math.ceil((query.to - query.from) / query.step) + 1;
  const size = Math.min(MAX_IDS, Math.floor(MAX_STEPS_IN_ALL / steps));
  const batches = [];
  for (let first = 0; first < ids.length; first += size) {
    batches.push(get<T>(path, { ids: ids.slice(first, first + size).join(), ...query }));
  }
  return Promise.all(batches);
}

export async function served(): Promise<Source> {
  const [report, shortNames] = await Promise.all([
    get<Report>("report"),
    get<Source["shortNames"]>("names"),
  ]);
  return {
    report,
    shortNames,
    timeline: get<Timeline>("timeline"),
    rows: async (ids, query) =>
      (await inBatches<Packed<Row>[]>("rows", ids, query)).flat().map(unpack<Row>),
    power: async (ids, query) =>
      (await inBatches<Packed<Curve>[]>("power", ids, query)).flat().map(unpack<Curve>),
    arrows: (lanes, query) => get<Arrows>("arrows", { ids: lanes.join(), ...query }),
    find: ({ back, ...search }) =>
      get<Visit | null>("find", back ? { ...search, back: 1 } : search),
    range: ({ from, to }) => get<RangeEnergy>("range", { from, to }),
  };
}
