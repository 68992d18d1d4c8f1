// Power curves. Where a sensor gave nothing the curve has a gap, and never drops to 0.

import type { Measured, Report } from "../data/report";
import { type Curve, type Span, type Timeline, firstFrom } from "../data/source";
import { visible } from "../names";
import { type Key, LEGEND_HEIGHT, drawLegend, scaleFor } from "../paint/axis";
import type { Box, Painter } from "../paint/painter";
import { WATTS, watts } from "../units";
import type { Ruler } from "./ruler";

export const MAX_CURVES = 8;
const NARROWEST_STEP = 3;

export interface ShownCurve {
  label: string;
  capW: Measured;
  curve: Curve | undefined;
}

interface Level {
  left: number;
  right: number;
  meanW: number;
  low: number;
  high: number;
}

export function curveLabel({ curves }: Timeline, id: number): string {
  const { name, host } = curves[id];
  const isOneHost = curves.every((other) => other.host === null || other.host === host);
  return visible(host === null || isOneHost ? name : `${host}/${name}`);
}

export function describeCurve(report: Report, timeline: Timeline, id: number) {
  const { name, host } = timeline.curves[id];
  const spellings = [name, `${host ?? ""}/${name}`];
  const domain = report.energy.domains.find((it) => spellings.includes(it.name));
  return { label: curveLabel(timeline, id), capW: domain?.power_cap_w ?? null };
}

/** The counted domains if they are few; else the first curve, which is their sum. */
export function defaultCurves({ curves }: Timeline): number[] {
  const ids = curves.map((_, id) => id);
  const counted = ids.filter((id) => curves[id].counted);
  if (counted.length > MAX_CURVES) return [0];
  return counted.length > 0 ? counted : ids.slice(0, MAX_CURVES);
}

const knownSeconds = (curve: Curve, i: number) =>
  (curve.end[i] - curve.start[i] - curve.unknown[i]) / 1e9;

export function wattsAt(curve: Curve, ns: number): Measured {
  const i = firstFrom(curve.end, ns);
  const isKnown = i < curve.end.length && curve.start[i] <= ns && knownSeconds(curve, i) > 0;
  return isKnown ? curve.joules[i] / knownSeconds(curve, i) : null;
}

/** The unbroken stretches of a curve, in levels of about two pixels or more. */
function stretches(curve: Curve, ruler: Ruler): Level[][] {
  const all: Level[][] = [];
  let [level, weight] = [undefined as Level | undefined, 0];
  const { start, end } = curve;
  for (let i = firstFrom(end, ruler.span.from); i < end.length && start[i] < ruler.span.to; i++) {
    const known = knownSeconds(curve, i);
    if (known <= 0) continue;
    const [left, right] = [ruler.near(start[i]), ruler.near(end[i])];
    if (level && left - level.right > 0.5) level = undefined;
    if (!level) all.push([]);
    if (!level || right - level.left > 2) {
      level = { left, right, meanW: 0, low: Infinity, high: -Infinity };
      weight = 0;
      all[all.length - 1].push(level);
    }
    level.meanW = (level.meanW * weight + curve.joules[i]) / (weight + known);
    weight += known;
    level.right = right;
    level.low = Math.min(level.low, curve.low_w[i]);
    level.high = Math.max(level.high, curve.high_w[i]);
  }
  return all;
}

/** Fills `box` with a legend and, below it, the curves. A single one's `selected` joules are shaded. */
export function drawPower(
  painter: Painter,
  ruler: Ruler,
  box: Box,
  shown: ShownCurve[],
  selected: Span | null = null,
): void {
  const { theme } = painter;
  const plot = ruler.box(box.y + LEGEND_HEIGHT + 6, box.height - LEGEND_HEIGHT - 6);
  const lines = shown.map(({ curve }) => (curve ? stretches(curve, ruler) : []));
  const peak = lines.flat(2).reduce((most, level) => Math.max(most, level.meanW), 0);
  const caps = new Set(shown.map(({ capW }) => capW));
  const capW = caps.size === 1 && peak > 0.6 * (shown[0].capW ?? Infinity) ? shown[0].capW : null;
  const scale = scaleFor(1.02 * Math.max(peak, capW ?? 0), plot.height / 24, WATTS);
  const y = (value: number) => plot.y + plot.height * (1 - value / scale.top);
  const across = (value: number) => {
    const at = Math.round(y(value)) + 0.5;
    return [plot.x, at, plot.x + plot.width, at];
  };

  ruler.drawGrid(painter, plot);
  for (const { value, label } of peak > 0 ? scale.ticks : scale.ticks.slice(0, 1)) {
    painter.line(across(value), { colour: theme.grid });
    painter.text(label, plot.x - 7, y(value), { colour: theme.faint, align: "end" });
  }
  const title = { colour: theme.ink, align: "middle", upright: true } as const;
  painter.text(`Power (${peak > 0 ? scale.unit : "W"})`, plot.x - 48, y(scale.top / 2), title);
  if (capW !== null) painter.line(across(capW), { colour: theme.faint, dashed: true });
  if (shown.every(({ curve }) => curve) && lines.flat().length === 0) {
    const lettering = { colour: theme.faint, align: "middle" } as const;
    painter.text(
      "Power was not measured here",
      plot.x + plot.width / 2,
      y(scale.top / 2),
      lettering,
    );
  }

  painter.clipped(plot, () => {
    // Last to first, so that the first curve lies on top.
    for (const [place, line] of [...lines.entries()].reverse()) {
      const colour = theme.curves[place];
      for (const levels of line) {
        const mean: number[] = [];
        for (const { left, right, low, high, meanW } of levels) {
          const spread = { x: left, y: y(high), width: right - left, height: y(low) - y(high) };
          if (spread.height > NARROWEST_STEP) painter.rect(spread, colour, 0.2);
          // Narrow levels are joined by slopes, which halves the points of a noisy curve.
          const isNarrow = spread.width < NARROWEST_STEP && levels.length > 1;
          if (isNarrow) mean.push((left + right) / 2, y(meanW));
          else mean.push(left, y(meanW), right, y(meanW));
        }
        if (shown.length === 1) {
          const area = [...mean, mean[mean.length - 2], y(0), mean[0], y(0)];
          painter.polygon(area, colour, 0.1);
          if (selected) {
            const [x, right] = [ruler.near(selected.from), ruler.near(selected.to)];
            const part = { ...plot, x, width: right - x };
            painter.clipped(part, () => painter.polygon(area, colour, 0.2));
          }
        }
        painter.line(mean, { colour, width: 1.5 });
      }
    }
  });
  const keys = shown.map(({ label }, i): Key => ({
    label,
    colour: theme.curves[i],
    shape: "line",
  }));
  if (capW !== null) {
    keys.push({ label: `power cap, ${watts(capW)}`, colour: theme.faint, shape: "dashes" });
  }
  drawLegend(painter, ruler.box(box.y, LEGEND_HEIGHT), keys);
}
