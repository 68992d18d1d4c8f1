// Holds the rows, curves and arrows around what is shown, and nothing else, so that memory and
// the cost of a zoom follow the window and not the run.

import type { Arrows, Curve, Query, Row, Source, Span } from "../data/source";

const MAX_STEPS = 8000;
/** The part of the window that is also loaded on each side, so that a short pan needs nothing. */
const MARGIN = 0.25;

export interface Needs {
  span: Span;
  width: number;
  rows: number[];
  curves: number[];
  arrowLanes: number[];
  /** How many lanes fit into the window. */
  lanesInSight: number;
}

function queryFor({ from, to }: Span, steps: number): Query {
  const margin = MARGIN * (to - from);
  const finest = (to - from + 2 * margin) / MAX_STEPS;
  const exponent = Math.max(0, Math.round(Math.log2((to - from) / steps)), Math.log2(finest));
  return {
    from: Math.floor(from - margin),
    to: Math.ceil(to + margin),
    step: 2 ** Math.ceil(exponent),
  };
}

function answers(held: Query | undefined, span: Span, step: number): boolean {
  return held?.step === step && held.from <= span.from && held.to >= span.to;
}

/** Answers by id. An old one stays to be drawn until a better one comes. */
class Held<T> {
  private readonly all = new Map<number, { query: Query; value: T }>();

  get(id: number): T | undefined {
    return this.all.get(id)?.value;
  }

  lacking(ids: number[], span: Span, step: number): number[] {
    return ids.filter((id) => !answers(this.all.get(id)?.query, span, step));
  }

  async renew(ids: number[], span: Span, query: Query, ask: (ids: number[]) => Promise<T[]>) {
    const lacking = this.lacking(ids, span, query.step);
    const values = lacking.length > 0 ? await ask(lacking) : [];
    values.forEach((value, place) => this.all.set(lacking[place], { query, value }));
    const kept = new Set(ids);
    for (const id of this.all.keys()) if (!kept.has(id)) this.all.delete(id);
  }
}

export class Store {
  readonly rows = new Held<Row>();
  readonly curves = new Held<Curve>();
  private quiver?: { lanes: Set<number>; query: Query; arrows: Arrows };

  constructor(private readonly source: Source) {}

  get arrows(): Arrows | undefined {
    return this.quiver?.arrows;
  }

  has(needs: Needs): boolean {
    const { step } = queryFor(needs.span, needs.width);
    return (
      this.rows.lacking(needs.rows, needs.span, step).length === 0 &&
      this.curves.lacking(needs.curves, needs.span, step).length === 0 &&
      this.hasArrows(needs)
    );
  }

  /** Forgets all that is not in `needs`. */
  async load(needs: Needs): Promise<void> {
    const { source } = this;
    const query = queryFor(needs.span, needs.width);
    await Promise.all([
      this.rows.renew(needs.rows, needs.span, query, (ids) => source.rows(ids, query)),
      this.curves.renew(needs.curves, needs.span, query, (ids) => source.power(ids, query)),
      this.hasArrows(needs) || this.loadArrows(needs.arrowLanes, arrowQuery(needs)),
    ]);
  }

  private hasArrows(needs: Needs): boolean {
    const { quiver } = this;
    const isFresh = answers(quiver?.query, needs.span, arrowQuery(needs).step);
    return needs.arrowLanes.every((lane) => isFresh && quiver?.lanes.has(lane));
  }

  private async loadArrows(lanes: number[], query: Query): Promise<void> {
    this.quiver = { lanes: new Set(lanes), query, arrows: await this.source.arrows(lanes, query) };
  }
}

/** The more lanes there are, the fewer arrows each may have before they hide the visits. */
function arrowQuery({ span, width, lanesInSight }: Needs): Query {
  return queryFor(span, width / Math.max(12, 3 * lanesInSight));
}
