// The pointer and the keyboard on the timeline.

import type { Lane, Span } from "../data/source";
import { visible } from "../names";
import { contains } from "../paint/painter";
import { type Tip, hideTip, showTip } from "../tooltip";
import { count, moment, nanoseconds, percent, watts } from "../units";
import type { Plot } from "./plot";
import { wattsAt } from "./power";
import { pieceAt } from "./visits";

const SLACK_PIXELS = 3;
const KEY_ZOOM = 2;
const KEY_PAN_PIXELS = 160;
const WHEEL_PIXELS_TO_DOUBLE = 200;
const PIXELS_A_WHEEL_LINE = 30;

interface Pointed extends Span {
  row: number;
  tip: Tip;
}

function pieceUnder(plot: Plot, x: number, y: number): Pointed | null {
  const frame = plot.frame();
  const { ruler } = frame;
  if (!contains(frame.geometry.lanes, x, y)) return null;
  const top = y - frame.geometry.lanes.y + frame.scrollTop;
  const innermostFirst = frame.layout.rowsBetween(top, top + 0.01).reverse();
  for (const slack of [0, SLACK_PIXELS * ruler.nsPerPixel]) {
    for (const { row, lane } of innermostFirst) {
      const pieces = frame.store.rows.get(row);
      const i = pieces ? pieceAt(pieces, ruler.ns(x), slack) : null;
      if (!pieces || i === null) continue;
      const [from, to, visits] = [pieces.start[i], pieces.end[i], pieces.count[i]];
      const facts: Tip["facts"] = [
        ["Start", moment(from, Math.min(ruler.nsPerPixel, to - from))],
        ["Length", nanoseconds(to - from)],
        ["On", visible(laneTitle(frame.layout.lanes[lane]))],
      ];
      if (visits > 1) {
        facts.unshift(["Merged", `${count(visits)} visits, of this name and maybe of others`]);
        facts.splice(3, 0, ["Busy", percent(1 - pieces.idle[i] / (to - from))]);
      }
      return { from, to, row, tip: { title: plot.timeline.names[pieces.name[i]].text, facts } };
    }
  }
  return null;
}

/** The lane whose label is at a point. */
function labelUnder(plot: Plot, x: number, y: number): number | undefined {
  const {
    geometry: { lanes },
    scrollTop,
  } = plot.frame();
  const isInGutter = contains({ ...lanes, x: 0, width: lanes.x }, x, y);
  return isInGutter ? plot.layout.laneAt(y - lanes.y + scrollTop) : undefined;
}

function laneTitle({ host, process, label }: Lane): string {
  return [host, process, label].filter(Boolean).join(", ");
}

function labelTip(plot: Plot, x: number, y: number): Tip | null {
  const lane = labelUnder(plot, x, y);
  if (lane === undefined) return null;
  return { title: laneTitle(plot.layout.lanes[lane]), facts: [["Click", "hides this lane"]] };
}

function powerTip(plot: Plot, x: number, y: number): Tip | null {
  const frame = plot.frame();
  if (!contains(frame.geometry.power, x, y)) return null;
  const { ruler } = frame;
  const ns = ruler.ns(x);
  return {
    title: `Power at ${moment(ns, ruler.nsPerPixel)}`,
    facts: frame.curves.map(({ label, curve }) => [
      label,
      watts(curve ? wattsAt(curve, ns) : null),
    ]),
  };
}

export function followPointer(plot: Plot): void {
  const { canvas } = plot;
  const nsAt = (x: number) => plot.frame().ruler.ns(x);
  let drag: { x: number; ns: number; pans: boolean; hasMoved: boolean } | null = null;

  canvas.onpointerdown = (event) => {
    if (event.button > 1) return;
    canvas.setPointerCapture(event.pointerId);
    const pans = event.shiftKey || event.button === 1;
    drag = { x: event.offsetX, ns: nsAt(event.offsetX), pans, hasMoved: false };
  };
  canvas.onpointermove = ({ offsetX: x, offsetY: y, clientX, clientY }) => {
    const tip = drag
      ? null
      : (pieceUnder(plot, x, y)?.tip ?? powerTip(plot, x, y) ?? labelTip(plot, x, y));
    if (tip) showTip(tip, clientX, clientY);
    else hideTip();
    if (!drag || (!drag.hasMoved && Math.abs(x - drag.x) < SLACK_PIXELS)) return;
    if (drag.pans) plot.pan(drag.x - x);
    else plot.select({ from: drag.ns, to: nsAt(x), row: null });
    drag = { ...drag, x, hasMoved: true };
  };
  canvas.onpointerup = ({ offsetX, offsetY }) => {
    if (drag && !drag.hasMoved) {
      const lane = labelUnder(plot, offsetX, offsetY);
      if (lane === undefined) plot.select(pieceUnder(plot, offsetX, offsetY));
      else plot.hide([lane]);
    }
    drag = null;
  };
  canvas.onpointercancel = () => (drag = null);
  canvas.onpointerleave = hideTip;
  canvas.ondblclick = ({ offsetX, offsetY }) => {
    const piece = pieceUnder(plot, offsetX, offsetY);
    if (piece) plot.showAround(piece);
    else if (offsetX >= plot.frame().geometry.lanes.x) plot.zoom(1 / KEY_ZOOM, nsAt(offsetX));
  };

  const onWheel = (event: WheelEvent) => {
    const { geometry, layout } = plot.frame();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : PIXELS_A_WHEEL_LINE;
    const [across, down] = [unit * event.deltaX, unit * event.deltaY];
    const isOverLanes = contains({ ...geometry.lanes, x: 0, width: Infinity }, 0, event.offsetY);
    const scrolls = isOverLanes && layout.height > geometry.lanes.height;
    hideTip();
    if (event.shiftKey || Math.abs(across) > Math.abs(down)) plot.pan(across || down);
    else if (scrolls && !event.ctrlKey && !event.metaKey) return;
    else plot.zoom(2 ** (down / WHEEL_PIXELS_TO_DOUBLE), nsAt(event.offsetX));
    event.preventDefault();
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });
}

export function followKeys(plot: Plot, signal: AbortSignal, findNext: (back: boolean) => void) {
  const actions: [string[], () => void][] = [
    [["w", "+", "="], () => plot.zoom(1 / KEY_ZOOM)],
    [["s", "-"], () => plot.zoom(KEY_ZOOM)],
    [["a", "ArrowLeft"], () => plot.pan(-KEY_PAN_PIXELS)],
    [["d", "ArrowRight"], () => plot.pan(KEY_PAN_PIXELS)],
    [["0"], () => plot.show(plot.whole)],
    [["r"], () => plot.select({ ...plot.span, row: null })],
    [["z"], () => plot.showAround(plot.selection ?? plot.span, plot.selection ? undefined : 0)],
    [["n"], () => findNext(false)],
    [["N"], () => findNext(true)],
    [["Escape"], () => plot.select(null)],
  ];
  const onKey = (event: KeyboardEvent) => {
    const isTyping = event.target instanceof HTMLInputElement;
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    const action = actions.find(([keys]) => keys.includes(event.key));
    if (!action) return;
    event.preventDefault();
    hideTip();
    action[1]();
  };
  addEventListener("keydown", onKey, { signal });
}
