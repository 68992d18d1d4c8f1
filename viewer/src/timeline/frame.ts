// One picture of the timeline: power above, lanes below, and the time axis that they share.

import type { Arrows, Span } from "../data/source";
import { visible } from "../names";
import { type Key, LEGEND_HEIGHT, drawLegend } from "../paint/axis";
import { type Box, type Painter, fitted, outline, textWidth } from "../paint/painter";
import type { Layout, PlacedRow } from "./layout";
import { type ShownCurve, drawPower } from "./power";
import { RULER_HEIGHT, Ruler } from "./ruler";
import type { Store } from "./store";
import { type Looks, RowPainter, pieceAt } from "./visits";

const LEFT = 8;
const RIGHT = 18;
const NARROWEST_GUTTER = 68;
const TOP = 6;
const BELOW_POWER = 12;
const [LOWEST_POWER, HIGHEST_POWER] = [120, 250];
const LEGEND_LINES = 2;
const ARROW_HEAD = 6;

/** A range of time, and the row of the visit that it came from. */
export interface Selection extends Span {
  row: number | null;
}

export interface Geometry {
  width: number;
  height: number;
  power: Box;
  lanes: Box;
}

export function geometry(layout: Layout, hasPower: boolean, width: number, room: number): Geometry {
  const labels = LEFT + layout.processWidth + layout.labelWidth;
  const x = Math.round(Math.max(NARROWEST_GUTTER, Math.min(labels, 0.4 * width)));
  const across = { x, width: Math.max(50, width - x - RIGHT) };
  const legend = layout.height > 0 ? LEGEND_LINES * LEGEND_HEIGHT : 0;
  const below = RULER_HEIGHT + legend + 4;
  const spare = room - TOP - BELOW_POWER - below - layout.height;
  const tall = Math.floor(Math.max(LOWEST_POWER, Math.min(HIGHEST_POWER, spare)));
  const power = { ...across, y: TOP, height: hasPower ? tall : 0 };
  const y = TOP + (hasPower ? tall + BELOW_POWER : 0);
  const lanes = { ...across, y, height: Math.min(layout.height, Math.max(60, room - y - below)) };
  return { width, height: y + lanes.height + below, power, lanes };
}

export interface Frame {
  geometry: Geometry;
  layout: Layout;
  store: Store;
  looks: Looks;
  span: Span;
  scrollTop: number;
  curves: ShownCurve[];
  arrows: Arrows | undefined;
  matches: boolean[] | null;
  selection: Selection | null;
  selectionLabel: string;
}

export function rulerOf({ span, geometry }: Pick<Frame, "span" | "geometry">): Ruler {
  return new Ruler(span, geometry.lanes.x, geometry.lanes.width);
}

/** Returns how many rows it drew. */
export function drawFrame(painter: Painter, frame: Frame): number {
  const { layout, geometry, scrollTop } = frame;
  const { lanes } = geometry;
  const ruler = rulerOf(frame);
  const offset = lanes.y - scrollTop;
  const rows = layout.rowsBetween(scrollTop, scrollTop + lanes.height);
  const visits = new RowPainter(painter, ruler, frame.looks, frame.matches);

  if (frame.curves.length > 0) drawPower(painter, ruler, geometry.power, frame.curves);
  painter.clipped({ ...lanes, x: 0, width: geometry.width }, () => drawLanes(painter, frame));
  painter.clipped(lanes, () => {
    ruler.drawGrid(painter, lanes);
    for (const { row, lane, y } of rows) {
      const pieces = frame.store.rows.get(row);
      // In a flat lane, inner visits would cover parts of the outer ones' labels.
      const isLabelled = !layout.flat || layout.lanes[lane].rows === 1;
      if (pieces) visits.draw(pieces, offset + y, layout.rowHeight - 1, isLabelled);
    }
    if (frame.arrows) drawArrows(painter, frame, frame.arrows);
  });
  ruler.drawAxis(painter, lanes.y + lanes.height);
  if (frame.selection) drawSelection(painter, frame, frame.selection);
  const legendTop = lanes.y + lanes.height + RULER_HEIGHT;
  drawLegend(painter, ruler.box(legendTop, LEGEND_LINES * LEGEND_HEIGHT), keys(frame, visits));
  return rows.length;
}

function drawLanes(painter: Painter, { layout, geometry, scrollTop }: Frame): void {
  const { theme } = painter;
  const { lanes } = geometry;
  const shown = layout.lanesBetween(scrollTop, scrollTop + lanes.height);
  const processWidth = Math.min(layout.processWidth, lanes.x - LEFT);
  for (const id of shown) {
    const { process, label } = layout.lanes[id];
    const [top, bottom] = [id, id + 1].map((edge) => lanes.y - scrollTop + layout.top(edge));
    const band = { x: 0, y: top, width: lanes.x + lanes.width, height: bottom - top };
    if (id % 2 === 0) painter.rect(band, theme.band);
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
  const ruler = rulerOf(frame);
  const middle = frame.geometry.lanes.y - frame.scrollTop + frame.layout.rowHeight / 2;
  const point = (lane: number, ns: number) => [ruler.x(ns), middle + rowAt(frame, lane, ns).y];
  const [colour, opacity] = [painter.theme.ink, arrows.thinned ? 0.35 : 0.7];
  for (let i = 0; i < arrows.kind.length; i++) {
    if (arrows.to_ns[i] < frame.span.from || arrows.from_ns[i] > frame.span.to) continue;
    const [fromX, fromY] = point(arrows.from_lane[i], arrows.from_ns[i]);
    const [toX, toY] = point(arrows.to_lane[i], arrows.to_ns[i]);
    const length = Math.hypot(toX - fromX, toY - fromY) || 1;
    const [x, y] = [toX - fromX, toY - fromY].map((part) => (ARROW_HEAD * part) / length);
    painter.line([fromX, fromY, toX - x, toY - y], { colour, opacity, width: 0.75 });
    const wings = [toX - x - 0.4 * y, toY - y + 0.4 * x, toX - x + 0.4 * y, toY - y - 0.4 * x];
    painter.polygon([toX, toY, ...wings], colour, opacity);
  }
}

function drawSelection(painter: Painter, frame: Frame, selection: Selection): void {
  if (selection.to < frame.span.from || selection.from > frame.span.to) return;
  const { theme } = painter;
  const { lanes } = frame.geometry;
  const ruler = rulerOf(frame);
  const top = frame.curves.length > 0 ? TOP + LEGEND_HEIGHT + 6 : lanes.y;
  const bottom = lanes.y + lanes.height;
  const [left, right] = [ruler.near(selection.from), ruler.near(selection.to)];
  painter.clipped(ruler.box(top, bottom - top), () => {
    painter.rect({ x: left, y: top, width: right - left, height: bottom - top }, theme.time, 0.1);
    for (const x of [left, right]) painter.line([x, top, x, bottom], { colour: theme.time });
  });
  if (selection.row !== null) {
    const y = lanes.y - frame.scrollTop + frame.layout.place(selection.row).y;
    const box = { x: left, y, width: right - left, height: frame.layout.rowHeight - 1 };
    painter.clipped(lanes, () => painter.line(outline(box), { colour: theme.ink, width: 2 }));
  }
  if (frame.curves.length === 0) return;
  const width = textWidth(frame.selectionLabel) + 14;
  const x = Math.max(lanes.x, Math.min((left + right - width) / 2, lanes.x + lanes.width - width));
  const y = lanes.y - BELOW_POWER - 23;
  painter.rect({ x, y, width, height: 19 }, theme.time);
  painter.text(frame.selectionLabel, x + 7, y + 9.5, { colour: theme.paper });
}

/** The colours in sight that stand for one thing, the most widespread first. */
function keys({ looks }: Frame, { coverage }: RowPainter): Key[] {
  const found = new Map<string, Key>();
  for (const [name] of [...coverage].sort((a, b) => b[1] - a[1])) {
    const { legend: label, colour } = looks.of(name);
    if (label !== null) found.set(label, { label, colour, shape: "box" });
  }
  return [...found.values()];
}
