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
  /** Loaded along with `rows`, in case they are scrolled to. */
  nearRows: number[];
  curves: number[];
  arrowLanes: number[];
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

/** Answers by id. An old one stays to be drawn until a better one comes. */
class Held<Id, T> {
  private readonly answers = new Map<Id, { query: Query; value: T }>();

  get(id: Id): T | undefined {
    return this.answers.get(id)?.value;
  }

  lacking(ids: Id[], span: Span, step: number): Id[] {
    return ids.filter((id) => {
      const query = this.answers.get(id)?.query;
      return !query || query.step !== step || query.from > span.from || query.to < span.to;
    });
  }

  async renew(ids: Id[], span: Span, query: Query, ask: (ids: Id[]) => Promise<T[]>) {
    const lacking = this.lacking(ids, span, query.step);
    const values = lacking.length > 0 ? await ask(lacking) : [];
    values.forEach((value, place) => this.answers.set(lacking[place], { query, value }));
    const kept = new Set(ids);
    for (const id of this.answers.keys()) if (!kept.has(id)) this.answers.delete(id);
  }
}

export class Store {
  readonly rows = new Held<number, Row>();
  readonly curves = new Held<number, Curve>();
  private readonly arrowsByLanes = new Held<string, Arrows>();
  private arrowLanes = "";

  constructor(private readonly source: Source) {}

  get arrows(): Arrows | undefined {
    return this.arrowsByLanes.get(this.arrowLanes);
  }

  has(needs: Needs): boolean {
    const { step } = queryFor(needs.span, needs.width);
    const lacking = [
      this.rows.lacking(needs.rows, needs.span, step),
      this.curves.lacking(needs.curves, needs.span, step),
      this.arrowsByLanes.lacking(arrowKeys(needs), needs.span, arrowQuery(needs).step),
    ];
    return lacking.every((ids) => ids.length === 0);
  }

  async load(needs: Needs): Promise<void> {
    const { source } = this;
    const [query, forArrows] = [queryFor(needs.span, needs.width), arrowQuery(needs)];
    const arrows = async () => [await source.arrows(needs.arrowLanes, forArrows)];
    await Promise.all([
      this.rows.renew(needs.nearRows, needs.span, query, (ids) => source.rows(ids, query)),
      this.curves.renew(needs.curves, needs.span, query, (ids) => source.power(ids, query)),
      this.arrowsByLanes.renew(arrowKeys(needs), needs.span, forArrows, arrows).then(() => {
        this.arrowLanes = needs.arrowLanes.join();
      }),
    ]);
  }
}

function arrowKeys({ arrowLanes }: Needs): string[] {
  return arrowLanes.length > 0 ? [arrowLanes.join()] : [];
}

/** The more lanes there are, the fewer arrows each may have before they hide the visits. */
function arrowQuery({ span, width, arrowLanes }: Needs): Query {
  return queryFor(span, width / Math.max(12, 3 * arrowLanes.length));
}
