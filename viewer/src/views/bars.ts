// A chart of horizontal bars with whiskers, in panels side by side.

import type { Measured } from "../data/report";
import { AXIS_HEIGHT, drawBottomAxis, scaleFor } from "../paint/axis";
import type { Drawing } from "../paint/chart";
import { type Painter, fitted, textWidth } from "../paint/painter";
import type { Tip } from "../tooltip";
import type { Units } from "../units";
import { greatest } from "./cells";

const ROW = 22;
const TOP = 4;
const BETWEEN = 28;

export interface Panel<Row> {
  title: string;
  units: Units;
  colour: "time" | "energy";
  value: (row: Row) => Measured;
  interval?: (row: Row) => [Measured, Measured];
}

export interface Bars<Row> {
  rows: Row[];
  label: (row: Row) => string;
  tip: (row: Row) => Tip;
  panels: Panel<Row>[];
}

export function drawBars<Row>(painter: Painter, width: number, bars: Bars<Row>): Drawing {
  const { theme } = painter;
  const { rows, label } = bars;
  const panels = bars.panels.filter((panel) => rows.some((row) => panel.value(row) !== null));
  const left = Math.min(0.4 * width, greatest(rows, (row) => textWidth(label(row))) + 14);
  const each = (width - left) / panels.length;
  const middle = (place: number) => TOP + ROW * (place + 0.5);

  rows.forEach((row, place) => {
    const lettering = { colour: theme.ink, align: "end" } as const;
    painter.text(fitted(label(row), left - 12), left - 10, middle(place), lettering);
  });
  panels.forEach((panel, column) => {
    const plot = {
      x: left + column * each,
      y: TOP,
      width: each - BETWEEN,
      height: ROW * rows.length,
    };
    const most = greatest(rows, (row) => panel.interval?.(row)[1] ?? panel.value(row));
    const scale = scaleFor(most, plot.width / 56, panel.units);
    const x = (value: number) => plot.x + (plot.width * Math.max(0, value)) / scale.top;
    drawBottomAxis(painter, plot, scale, panel.title);
    rows.forEach((row, place) => {
      const [value, y] = [panel.value(row), middle(place)];
      if (value === null) {
        painter.text("not measured", plot.x + 6, y, { colour: theme.faint });
        return;
      }
      const box = { x: plot.x, y: y - 7, width: x(value) - plot.x, height: 14 };
      painter.rect(box, theme[panel.colour], 0.8);
      const [low, high] = panel.interval?.(row) ?? [null, null];
      if (low === null || high === null) return;
      painter.line([x(low), y, x(high), y], { colour: theme.ink });
      for (const end of [x(low), x(high)]) {
        painter.line([end, y - 4, end, y + 4], { colour: theme.ink });
      }
    });
  });
  const spots = rows.map((row, place) => {
    return { x: 0, y: TOP + ROW * place, width, height: ROW, tip: () => bars.tip(row) };
  });
  return { height: TOP + ROW * rows.length + AXIS_HEIGHT, spots };
}
