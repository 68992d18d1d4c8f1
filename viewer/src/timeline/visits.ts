// Draws a row of visits. Those too narrow for a box of their own are gathered by pixel, so a row
// costs about its width to paint, however much it holds.

import { type Row, type Timeline, firstFrom } from "../data/source";
import type { Names } from "../names";
import { type Painter, fitted } from "../paint/painter";
import { LABEL_INK, type Palette, channels } from "../paint/palette";
import type { Ruler } from "./ruler";

const NARROWEST_BOX = 3;
const NARROWEST_LABEL = 28;
/** A pixel in which almost nothing ran must still show. */
const FAINTEST = 0.3;
const UNMATCHED = 0.16;
const SHADES = 8;

export interface Look {
  text: string;
  colour: string;
  rgb: number[];
  isMark: boolean;
  legend: string | null;
}

/** How each name of a timeline is drawn, worked out when it is first seen. */
export class Looks {
  private readonly known = new Map<number, Look>();

  constructor(
    private readonly timeline: Timeline,
    private readonly names: Names,
    private readonly palette: Palette,
  ) {}

  of(name: number): Look {
    let look = this.known.get(name);
    if (!look) {
      const { text, kind } = this.timeline.names[name];
      const [colour, legend] = [this.palette.colour(text, kind), this.palette.legend(text, kind)];
      look = {
        text: this.names.short(text),
        colour,
        rgb: channels(colour),
        isMark: kind === "mark",
        legend: legend === null ? null : this.names.short(legend),
      };
      this.known.set(name, look);
    }
    return look;
  }
}

const shade = (busy: number) =>
  FAINTEST + ((1 - FAINTEST) * Math.round(SHADES * Math.min(1, busy))) / SHADES;

export class RowPainter {
  /** The pixels that each name has covered. */
  readonly coverage = new Map<number, number>();
  private readonly busy: Float32Array;
  /** Each pixel's leading name and its lead, by Boyer and Moore's majority vote. */
  private readonly leader: Int32Array;
  private readonly lead: Float32Array;
  private readonly rgba: Uint8ClampedArray;

  constructor(
    private readonly painter: Painter,
    private readonly ruler: Ruler,
    private readonly looks: Looks,
    private readonly matches: boolean[] | null,
  ) {
    this.busy = new Float32Array(ruler.width);
    this.leader = new Int32Array(ruler.width);
    this.lead = new Float32Array(ruler.width);
    this.rgba = new Uint8ClampedArray(4 * ruler.width);
  }

  draw(row: Row, y: number, height: number, isLabelled: boolean): void {
    const { ruler } = this;
    const { start, end, name, idle } = row;
    const first = firstFrom(end, ruler.span.from);
    if (first === end.length) return;
    const isMarks = this.looks.of(name[first]).isMark;
    let hasNarrow = false;
    this.leader.fill(-1);
    for (let i = first; i < end.length && start[i] <= ruler.span.to; i++) {
      const [left, right] = [ruler.near(start[i]), ruler.near(end[i])];
      const busy = isMarks || idle[i] === 0 ? 1 : 1 - idle[i] / (end[i] - start[i]);
      if (right - left >= NARROWEST_BOX) {
        this.drawBox(name[i], { left, right, y, height }, busy, isLabelled && idle[i] === 0);
      } else {
        this.gather(name[i], left - ruler.left, right - ruler.left, busy);
        hasNarrow = true;
      }
    }
    if (hasNarrow) this.drawGathered(y, height, isMarks);
  }

  private isDimmed(name: number): boolean {
    return this.matches !== null && !this.matches[name];
  }

  private cover(name: number, pixels: number): void {
    this.coverage.set(name, (this.coverage.get(name) ?? 0) + pixels);
  }

  private drawBox(
    name: number,
    { left, right, y, height }: Record<"left" | "right" | "y" | "height", number>,
    busy: number,
    isLabelled: boolean,
  ): void {
    const { painter } = this;
    const [look, isDimmed] = [this.looks.of(name), this.isDimmed(name)];
    const box = { x: left, y, width: right - left - (busy === 1 ? 0.5 : 0), height };
    painter.rect(box, look.colour, isDimmed ? UNMATCHED : shade(busy));
    this.cover(name, box.width);
    if (!isLabelled || box.width < NARROWEST_LABEL) return;
    const x = Math.max(left, this.ruler.left) + 4;
    const colour = isDimmed ? painter.theme.faint : LABEL_INK;
    painter.text(fitted(look.text, right - x - 3), x, y + height / 2, { colour });
  }

  private gather(name: number, left: number, right: number, busy: number): void {
    const { leader, lead } = this;
    const last = Math.min(this.ruler.width - 1, Math.max(Math.floor(left), Math.ceil(right) - 1));
    for (let x = Math.max(0, Math.floor(left)); x <= last; x++) {
      const part = busy * (Math.min(right, x + 1) - Math.max(left, x));
      // What was searched for wins its pixel, however short it is.
      const vote = this.matches?.[name] ? part + 10 : part;
      if (leader[x] < 0) [leader[x], lead[x], this.busy[x]] = [name, 0, 0];
      this.busy[x] += part;
      lead[x] += leader[x] === name ? vote : -vote;
      if (lead[x] < 0) [leader[x], lead[x]] = [name, -lead[x]];
    }
  }

  private drawGathered(y: number, height: number, isMarks: boolean): void {
    const { leader, rgba } = this;
    rgba.fill(0);
    for (let x = 0; x < leader.length; x++) {
      const name = leader[x];
      if (name < 0) continue;
      const { rgb } = this.looks.of(name);
      const isSolid = isMarks || this.matches?.[name];
      rgba[4 * x] = rgb[0];
      rgba[4 * x + 1] = rgb[1];
      rgba[4 * x + 2] = rgb[2];
      rgba[4 * x + 3] = 255 * (this.isDimmed(name) ? UNMATCHED : isSolid ? 1 : shade(this.busy[x]));
      this.cover(name, this.busy[x]);
    }
    this.painter.strip(this.ruler.box(y, height), rgba);
  }
}

/** The piece at `ns`, or else the nearest within `slackNs` of it. */
export function pieceAt({ start, end }: Row, ns: number, slackNs: number): number | null {
  const next = firstFrom(end, ns);
  const toNext = next < end.length ? start[next] - ns : Infinity;
  const toLast = next > 0 ? ns - end[next - 1] : Infinity;
  if (Math.min(toNext, toLast) > slackNs) return null;
  return toNext <= toLast ? next : next - 1;
}
