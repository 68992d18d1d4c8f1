// Draws a row of visits. Those too narrow for a label are gathered by pixel, so a row costs about
// its width to paint, however much it holds.

import { type Row, type Span, firstFrom } from "../data/source";
import { type Painter, type Pixels, fitted } from "../paint/painter";
import { LABEL_INK } from "../paint/palette";
import type { Looks } from "./looks";
import type { Ruler } from "./ruler";

const NARROWEST_BOX = 24;
/** From this width on, a visit ends in a seam that parts it from the next. */
const NARROWEST_SEAMED = 4;
const SEAM = 0.75;
/** A pixel in which almost nothing ran must still show. */
const FAINTEST = 0.5;
const UNMATCHED = 0.16;
const SHADES = 8;

interface Shapes {
  boxes: { name: number; left: number; right: number; busy: number; label: string }[];
  rgba: Pixels | null;
  colours: Set<string>;
}

const shade = (busy: number) =>
  FAINTEST + ((1 - FAINTEST) * Math.round(SHADES * Math.min(1, busy))) / SHADES;

/** Serves one window of time and one search, and keeps each row's shapes while lanes scroll. */
export class RowPainter {
  private readonly shaped = new WeakMap<Row, Shapes>();
  private readonly busy: Float32Array;
  /** Each pixel's leading name and its lead, by Boyer and Moore's majority vote. */
  private readonly leader: Int32Array;
  private readonly lead: Float32Array;

  constructor(
    readonly ruler: Ruler,
    readonly looks: Looks,
    readonly matches: boolean[] | null,
  ) {
    this.busy = new Float32Array(ruler.width);
    this.leader = new Int32Array(ruler.width);
    this.lead = new Float32Array(ruler.width);
  }

  /** Returns the colours that it used. */
  draw(painter: Painter, row: Row, y: number, height: number, isLabelled: boolean): Set<string> {
    const shapes = this.shaped.get(row) ?? this.shape(row);
    this.shaped.set(row, shapes);
    for (const { name, left, right, busy, label } of shapes.boxes) {
      const isDimmed = this.matches?.[name] === false;
      const box = { x: left, y, width: right - left, height };
      painter.rect(box, this.looks.of(name).colour, isDimmed ? UNMATCHED : shade(busy));
      const colour = isDimmed ? painter.theme.faint : LABEL_INK;
      if (isLabelled) painter.text(label, left + 4, y + height / 2, { colour });
    }
    if (shapes.rgba) painter.strip(this.ruler.box(y, height), shapes.rgba);
    return shapes.colours;
  }

  private shape({ start, end, name, idle, count }: Row): Shapes {
    const { ruler, looks } = this;
    const shapes: Shapes = { boxes: [], rgba: null, colours: new Set() };
    let hasNarrow = false;
    this.leader.fill(-1);
    for (
      let i = firstFrom(end, ruler.span.from);
      i < end.length && start[i] <= ruler.span.to;
      i++
    ) {
      const left = ruler.near(start[i]);
      const width = ruler.near(end[i]) - left;
      const right = left + width - (width >= NARROWEST_SEAMED && count[i] <= 1 ? SEAM : 0);
      const look = looks.of(name[i]);
      const busy = look.isMark || idle[i] === 0 ? 1 : 1 - idle[i] / (end[i] - start[i]);
      if (width >= NARROWEST_BOX) {
        const label = fitted(
          count[i] > 1 ? `${count[i]} visits: ${look.text}, …` : look.text,
          width - 7,
        );
        shapes.boxes.push({ name: name[i], left, right, busy, label });
        shapes.colours.add(look.colour);
      } else {
        this.gather(name[i], left - ruler.left, right - ruler.left, busy);
        hasNarrow = true;
      }
    }
    if (hasNarrow) shapes.rgba = this.gathered(shapes.colours);
    return shapes;
  }

  private gather(name: number, left: number, right: number, share: number): void {
    const { leader, lead, busy } = this;
    // What was searched for wins its pixel, however short it is.
    const favour = this.matches?.[name] ? 10 : 0;
    const last = Math.min(leader.length - 1, Math.max(Math.floor(left), Math.ceil(right) - 1));
    for (let x = Math.max(0, Math.floor(left)); x <= last; x++) {
      const part = share * (Math.min(right, x + 1) - Math.max(left, x));
      if (leader[x] < 0) {
        leader[x] = name;
        lead[x] = busy[x] = 0;
      }
      busy[x] += part;
      lead[x] += (leader[x] === name ? 1 : -1) * (part + favour);
      if (lead[x] < 0) {
        leader[x] = name;
        lead[x] = -lead[x];
      }
    }
  }

  private gathered(colours: Set<string>): Pixels {
    const { leader, matches } = this;
    const rgba = new Uint8ClampedArray(4 * leader.length);
    let listed = -1;
    for (let x = 0; x < leader.length; x++) {
      const name = leader[x];
      if (name < 0) continue;
      const { rgb, colour, isMark } = this.looks.of(name);
      // A pale line by itself would hardly show.
      const isAlone = !(leader[x - 1] >= 0 || leader[x + 1] >= 0);
      const busy = isMark || isAlone || matches?.[name] ? 1 : this.busy[x];
      rgba[4 * x] = rgb[0];
      rgba[4 * x + 1] = rgb[1];
      rgba[4 * x + 2] = rgb[2];
      rgba[4 * x + 3] = 255 * (matches?.[name] === false ? UNMATCHED : shade(busy));
      if (name !== listed) colours.add(colour);
      listed = name;
    }
    return rgba;
  }
}

export function busyNs({ start, end, idle }: Row, { from, to }: Span): number {
  let sum = 0;
  for (let i = firstFrom(end, from); i < end.length && start[i] < to; i++) {
    const busy = idle[i] > 0 ? 1 - idle[i] / (end[i] - start[i]) : 1;
    sum += busy * (Math.min(to, end[i]) - Math.max(from, start[i]));
  }
  return sum;
}

/** The piece at `ns`, or else the nearest within `slackNs` of it. */
export function pieceAt({ start, end }: Row, ns: number, slackNs: number): number | null {
  const next = firstFrom(end, ns);
  const toNext = next < end.length ? start[next] - ns : Infinity;
  const toLast = next > 0 ? ns - end[next - 1] : Infinity;
  if (Math.min(toNext, toLast) > slackNs) return null;
  return toNext <= toLast ? next : next - 1;
}
