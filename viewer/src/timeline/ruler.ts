// The time axis that lanes and power curves share.

import type { Span } from "../data/source";
import { roundStep } from "../paint/axis";
import { type Box, type Painter, textWidth } from "../paint/painter";
import { SECONDS, fittingUnit } from "../units";

export const RULER_HEIGHT = 40;
const TICK_SPACING = 84;
/** How far a label may reach past the right end. */
const OVERHANG = 16;

export class Ruler {
  readonly nsPerPixel: number;

  constructor(
    readonly span: Span,
    readonly left: number,
    readonly width: number,
  ) {
    this.nsPerPixel = (span.to - span.from) / width;
  }

  x(ns: number): number {
    return this.left + (ns - this.span.from) / this.nsPerPixel;
  }

  ns(x: number): number {
    return this.span.from + (x - this.left) * this.nsPerPixel;
  }

  /** As `x`, but never far outside, where a browser's geometry loses its digits. */
  near(ns: number): number {
    return Math.max(this.left - 2, Math.min(this.left + this.width + 2, this.x(ns)));
  }

  box(y: number, height: number): Box {
    return { x: this.left, y, width: this.width, height };
  }

  drawGrid(painter: Painter, { y, height }: Box): void {
    for (const { x } of this.ticks()) {
      painter.line([x, y, x, y + height], { colour: painter.theme.grid });
    }
  }

  drawAxis(painter: Painter, y: number): void {
    const { faint, ink } = painter.theme;
    const reach = Math.max(Math.abs(this.span.from), Math.abs(this.span.to));
    const [unit, size] = fittingUnit(reach / 1e9, SECONDS);
    const digits = Math.max(0, -Math.floor(Math.log10(this.step() / 1e9 / size) + 1e-9));
    painter.line([this.left, y + 0.5, this.left + this.width, y + 0.5], { colour: faint });
    for (const { ns, x } of this.ticks()) {
      painter.line([x, y, x, y + 4], { colour: faint });
      const label = (ns / 1e9 / size).toFixed(digits);
      const isAtEdge = this.left + this.width - x < textWidth(label) / 2 - OVERHANG;
      if (!isAtEdge) painter.text(label, x, y + 13, { colour: faint, align: "middle" });
    }
    const middle = this.left + this.width / 2;
    painter.text(`Time (${unit})`, middle, y + 30, { colour: ink, align: "middle" });
  }

  private step(): number {
    return roundStep(Math.max(1, TICK_SPACING * this.nsPerPixel));
  }

  private ticks(): { ns: number; x: number }[] {
    const step = this.step();
    const ticks = [];
    for (let ns = Math.ceil(this.span.from / step) * step; ns <= this.span.to; ns += step) {
      ticks.push({ ns, x: Math.round(this.x(ns)) + 0.5 });
    }
    return ticks;
  }
}
