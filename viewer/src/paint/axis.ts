// Axes and legends.

import { type Units, fittingUnit } from "../units";
import { type Box, type Painter, fitted, textWidth } from "./painter";

/** The least of 1, 2 or 5 times a power of ten that is `least` or more. */
export function roundStep(least: number): number {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

/** An axis from 0 to a round number. */
export interface Scale {
  top: number;
  unit: string;
  ticks: { value: number; label: string }[];
}

export function scaleFor(greatest: number, maxTicks: number, units: Units): Scale {
  const step = roundStep((greatest || 1) / Math.max(1, maxTicks));
  const steps = Math.ceil((greatest || 1) / step - 1e-9);
  const [unit, size] = fittingUnit(steps * step * 0.99, units);
  const ticks = Array.from({ length: steps + 1 }, (_, place) => ({
    value: place * step,
    label: String(+((place * step) / size).toPrecision(6)),
  }));
  return { top: steps * step, unit, ticks };
}

export const AXIS_HEIGHT = 40;

/** Upright grid lines through `plot`, and their numbers and the title below it. */
export function drawBottomAxis(painter: Painter, plot: Box, scale: Scale, title: string): void {
  const { grid, faint, ink } = painter.theme;
  const bottom = plot.y + plot.height;
  for (const { value, label } of scale.ticks) {
    const x = Math.round(plot.x + (plot.width * value) / scale.top) + 0.5;
    painter.line([x, plot.y, x, bottom + 3], { colour: value ? grid : faint });
    painter.text(label, x, bottom + 12, { colour: faint, align: "middle" });
  }
  const lettering = { colour: ink, align: "middle" } as const;
  painter.text(`${title} (${scale.unit})`, plot.x + plot.width / 2, bottom + 30, lettering);
}

export interface Key {
  label: string;
  colour: string;
  shape: "box" | "line" | "dashes";
}

export const LEGEND_HEIGHT = 18;
const SWATCH = 19;
const SPACE = 16;
const WIDEST_KEY = 340;

function wrap(labels: string[], room: number): { text: string; x: number; line: number }[] {
  let [next, line] = [0, 0];
  return labels.map((label) => {
    const text = fitted(label, Math.min(WIDEST_KEY, room - SWATCH));
    const width = SWATCH + textWidth(text);
    if (next + width > room) [next, line] = [0, line + 1];
    const x = next;
    next += width + SPACE;
    return { text, x, line };
  });
}

export function legendLines(labels: string[], room: number): number {
  return 1 + (wrap(labels, room).at(-1)?.line ?? -1);
}

/** As many of `keys` as fit into `box`, line by line. */
export function drawLegend(painter: Painter, box: Box, keys: Key[]): void {
  const placed = wrap(
    keys.map(({ label }) => label),
    box.width,
  );
  for (const [place, { text, line, ...at }] of placed.entries()) {
    const { colour, shape } = keys[place];
    const [x, y] = [box.x + at.x, box.y + LEGEND_HEIGHT * (line + 0.5)];
    if (y > box.y + box.height) return;
    if (shape === "box") painter.rect({ x, y: y - 5, width: 14, height: 10 }, colour);
    else if (shape === "line") painter.line([x, y, x + 14, y], { colour, width: 2 });
    else painter.line([x, y + 0.5, x + 14, y + 0.5], { colour, dashed: true });
    painter.text(text, x + SWATCH, y, { colour: painter.theme.ink });
  }
}
