// One picture of the timeline: power above, lanes below, and the time axis that they share.

import type { Arrows, Span, Timeline } from "../data/source";
import { visible } from "../names";
import { LEGEND_HEIGHT, drawLegend } from "../paint/axis";
import { type Painter, fitted, outline, textWidth } from "../paint/painter";
import { type Geometry, LEFT } from "./geometry";
import type { Layout, PlacedRow } from "./layout";
import { type ShownCurve, drawPower } from "./power";
import type { Ruler } from "./ruler";
import type { Store } from "./store";
import { type RowPainter, pieceAt } from "./visits";

/** More than this many of thinned arrows would only hide the visits. */
const ENOUGH_ARROWS = 70;
const ARROW_HEAD = 6;
/**
 * How far from a row's middle an arrow ends, by its kind. Launches go from edge to edge, which keeps
 * them off the labels. Messages mostly join neighbouring lanes, and would lie flat between those.
 */
const INSETS = [0.5, 0.2];

/** A range of time, and the row of the visit that it came from. */
export interface Selection extends Span {
  row: number | null;
}

export interface Frame {
  geometry: Geometry;
  layout: Layout;
  store: Store;
  ruler: Ruler;
  visits: RowPainter;
  scrollTop: number;
  curves: ShownCurve[];
  arrows: Arrows | undefined;
  paused: Timeline["paused"];
  selection: Selection | null;
  selectionLabel: string;
}

/** Returns how many rows it drew. */
export function drawFrame(painter: Painter, frame: Frame): number {
  const { layout, geometry, scrollTop, ruler, visits, curves } = frame;
  const { lanes } = geometry;
  const offset = lanes.y - scrollTop;
  const rows = layout.rowsBetween(scrollTop, scrollTop + lanes.height);
  const colours = new Set<string>();

  if (curves.length > 0) drawPower(painter, ruler, geometry.power, curves, frame.selection);
  painter.clipped({ ...lanes, x: 0, width: geometry.width }, () => drawLanes(painter, frame));
  painter.clipped(lanes, () => {
    ruler.drawGrid(painter, lanes);
    drawPauses(painter, frame);
    for (const { row, lane, y } of rows) {
      const pieces = frame.store.rows.get(row);
      // In a flat lane, inner visits would cover parts of the outer ones' labels.
      const isLabelled = !layout.flat || layout.lanes[lane].rows === 1;
      if (!pieces) continue;
      const used = visits.draw(
        painter,
        pieces,
        Math.round(offset + y),
        layout.rowHeight - 1,
        isLabelled,
      );
      for (const colour of used) colours.add(colour);
    }
    if (frame.arrows) drawArrows(painter, frame, frame.arrows);
  });
  ruler.drawAxis(painter, lanes.y + lanes.height);
  if (frame.selection) drawSelection(painter, frame, frame.selection);
  const keys = visits.looks.keys.filter(({ colour }) => colours.has(colour));
  drawLegend(painter, geometry.legend, keys);
  return rows.length;
}

function drawLanes(painter: Painter, { layout, geometry, scrollTop }: Frame): void {
  const { theme } = painter;
  const { lanes } = geometry;
  const shown = layout.lanesBetween(scrollTop, scrollTop + lanes.height);
  const processWidth = Math.min(layout.processWidth, lanes.x - LEFT);
  for (const id of shown) {
    const { process, label } = layout.lanes[id];
    const [top, bottom] = [layout.top(id), layout.bottom(id)].map((y) => lanes.y - scrollTop + y);
    const band = { x: 0, y: top, width: lanes.x + lanes.width, height: bottom - top };
    if (layout.places[id] % 2 === 0) painter.rect(band, theme.band);
    // A tall lane keeps its label in sight while it is scrolled through.
    const half = layout.padding + layout.rowHeight / 2 - 0.5;
    const y = Math.min(Math.max(top, lanes.y) + half, bottom - half);
    if (layout.startsProcess(id) || id === shown[0]) {
      painter.text(fitted(visible(process), processWidth - 8), LEFT, y, { colour: theme.ink });
    }
    if (layout.labelWidth > 0) {
      const [x, colour] = [LEFT + processWidth, processWidth > 0 ? theme.faint : theme.ink];
      painter.text(fitted(visible(label), lanes.x - x - 6), x, y, { colour });
    }
  }
}

/** Tells time that was not measured from time in which nothing ran. */
function drawPauses(painter: Painter, { paused, ruler, geometry: { lanes } }: Frame): void {
  const { faint } = painter.theme;
  for (const [from, to] of paused) {
    const [x, width] = [ruler.near(from), ruler.near(to) - ruler.near(from)];
    if (width < 0.5) continue;
    painter.rect({ ...lanes, x, width }, faint, 0.18);
    const label = width > textWidth("paused") + 8 ? "paused" : "";
    painter.text(label, x + width / 2, lanes.y + lanes.height / 2, {
      colour: faint,
      align: "middle",
    });
  }
}

/** The innermost row of a lane that is busy at `ns`, as far as the lane is loaded. */
function rowAt({ layout, store }: Frame, lane: number, ns: number): PlacedRow {
  for (let depth = layout.lanes[lane].rows - 1; depth > 0; depth--) {
    const placed = layout.placeIn(lane, depth);
    const row = store.rows.get(placed.row);
    if (row && pieceAt(row, ns, 0) !== null) return placed;
  }
  return layout.placeIn(lane, 0);
}

function drawArrows(painter: Painter, frame: Frame, arrows: Arrows): void {
  const { ruler, layout } = frame;
  const { span } = ruler;
  const middle = frame.geometry.lanes.y - frame.scrollTop + (frame.layout.rowHeight - 1) / 2;
  const point = (lane: number, ns: number) => [ruler.x(ns), middle + rowAt(frame, lane, ns).y];
  const { ink: colour, halo } = painter.theme;
  const opacity = arrows.thinned && !halo ? 0.6 : 0.9;
  const { scrollTop } = frame;
  const shown = new Set(layout.lanesBetween(scrollTop, scrollTop + frame.geometry.lanes.height));
  const inSight = [...arrows.kind.keys()].filter(
    (i) =>
      arrows.to_ns[i] >= span.from &&
      arrows.from_ns[i] <= span.to &&
      (shown.has(arrows.from_lane[i]) || shown.has(arrows.to_lane[i])) &&
      layout.places[arrows.from_lane[i]] >= 0 &&
      layout.places[arrows.to_lane[i]] >= 0,
  );
  // Chosen by a hash of their times, so that the same ones stay during a pan.
  const isChosen = (i: number) =>
    (Math.imul(arrows.to_ns[i], 0x9e3779b1) >>> 0) / 2 ** 32 < ENOUGH_ARROWS / inSight.length;
  for (const i of arrows.thinned ? inSight.filter(isChosen) : inSight) {
    const [fromX, fromMiddle] = point(arrows.from_lane[i], arrows.from_ns[i]);
    const [toX, toMiddle] = point(arrows.to_lane[i], arrows.to_ns[i]);
    const inset =
      Math.sign(toMiddle - fromMiddle) * (layout.rowHeight - 1) * INSETS[arrows.kind[i]];
    const [fromY, toY] = [fromMiddle + inset, toMiddle - inset];
    const length = Math.hypot(toX - fromX, toY - fromY) || 1;
    const [x, y] = [toX - fromX, toY - fromY].map((part) => (ARROW_HEAD * part) / length);
    const shaft = [fromX, fromY, toX - x, toY - y];
    const wings = [toX - x - 0.4 * y, toY - y + 0.4 * x, toX - x + 0.4 * y, toY - y - 0.4 * x];
    if (halo) {
      const head = [...wings, toX, toY, wings[0], wings[1]];
      painter.line([...shaft, ...head], { colour: halo, opacity: 0.7, width: 2.25 });
    }
    painter.line(shaft, { colour, opacity, width: 0.75 });
    painter.polygon([toX, toY, ...wings], colour, opacity);
  }
}

function drawSelection(painter: Painter, frame: Frame, selection: Selection): void {
  if (selection.to < frame.ruler.span.from || selection.from > frame.ruler.span.to) return;
  const { theme } = painter;
  const { lanes, power } = frame.geometry;
  const { ruler } = frame;
  const top = frame.curves.length > 0 ? power.y + LEGEND_HEIGHT + 6 : lanes.y;
  const bottom = lanes.y + lanes.height;
  const [left, right] = [ruler.near(selection.from), ruler.near(selection.to)];
  painter.clipped(ruler.box(top, bottom - top), () => {
    // A single curve shows the range by the area under it.
    const y = frame.curves.length === 1 ? lanes.y : top;
    painter.rect({ x: left, y, width: right - left, height: bottom - y }, theme.time, 0.08);
    for (const x of [left, right]) painter.line([x, top, x, bottom], { colour: theme.time });
  });
  if (selection.row !== null && frame.layout.places[frame.layout.place(selection.row).lane] >= 0) {
    const y = lanes.y - frame.scrollTop + frame.layout.place(selection.row).y;
    const box = { x: left, y, width: right - left, height: frame.layout.rowHeight - 1 };
    painter.clipped(lanes, () => painter.line(outline(box), { colour: theme.ink, width: 2 }));
  }
  if (frame.curves.length === 0) return;
  const width = textWidth(frame.selectionLabel) + 14;
  const x = Math.max(lanes.x, Math.min((left + right - width) / 2, lanes.x + lanes.width - width));
  const y = power.y + power.height - 23;
  painter.rect({ x, y, width, height: 19 }, theme.time);
  painter.text(frame.selectionLabel, x + 7, y + 9.5, { colour: theme.paper });
}
