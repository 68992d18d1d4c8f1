// How the timeline's picture is divided among power, lanes, the axis and the legend.

import type { Lane } from "../data/source";
import { LEGEND_HEIGHT, legendLines } from "../paint/axis";
import type { Box } from "../paint/painter";
import { type Arrangement, Layout } from "./layout";
import { RULER_HEIGHT } from "./ruler";

export const LEFT = 8;
const RIGHT = 18;
const TOP = 6;
const NARROWEST_GUTTER = 68;
const BELOW_POWER = 12;
const [LOWEST_POWER, HIGHEST_POWER] = [150, 280];
const MAX_LEGEND_LINES = 3;

export interface Geometry {
  width: number;
  height: number;
  power: Box;
  lanes: Box;
  legend: Box;
  layout: Layout;
}

export interface Contents {
  lanes: Lane[];
  arrangement: Arrangement;
  hasPower: boolean;
  /** All that the legend may have to list. */
  labels: string[];
}

export function divide(contents: Contents, width: number, room: number): Geometry {
  const { lanes, arrangement, hasPower, labels } = contents;
  const lines = lanes.length > 0 ? legendLines(labels, width - LEFT - RIGHT) : 0;
  const legendHeight = LEGEND_HEIGHT * Math.min(MAX_LEGEND_LINES, lines);
  const below = RULER_HEIGHT + legendHeight + 8;
  const shared = room - TOP - below - (hasPower ? BELOW_POWER : 0);
  const forPower = hasPower ? Math.max(LOWEST_POWER, 0.4 * shared) : 0;
  const layout = new Layout(lanes, arrangement, shared - forPower);
  const tall = Math.max(LOWEST_POWER, Math.min(HIGHEST_POWER, shared - layout.height));
  const powerHeight = hasPower ? tall : 0;
  const height = Math.min(layout.height, Math.max(60, shared - powerHeight));

  const gutter = LEFT + layout.processWidth + layout.labelWidth;
  const x = Math.round(Math.max(NARROWEST_GUTTER, Math.min(gutter, 0.4 * width)));
  const across = { x, width: Math.max(50, width - x - RIGHT) };
  const y = TOP + (hasPower ? powerHeight + BELOW_POWER : 0);
  const legendY = y + height + RULER_HEIGHT + 4;
  return {
    width,
    height: y + height + below,
    power: { ...across, y: TOP, height: powerHeight },
    lanes: { ...across, y, height },
    legend: { x: LEFT, y: legendY, width: width - LEFT - RIGHT, height: legendHeight },
    layout,
  };
}
