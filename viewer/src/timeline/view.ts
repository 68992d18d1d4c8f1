// The timeline view: its tools around the plot.

import type { Context } from "../context";
import type { Timeline } from "../data/source";
import { button, choices, div, el, fill, note, span } from "../dom";
import { visible } from "../names";
import { saveButton } from "../paint/svg";
import { drawFrame } from "./frame";
import { followKeys, followPointer } from "./gestures";
import { Plot } from "./plot";
import { MAX_CURVES, curveLabel } from "./power";
import { readout } from "./readout";
import { searchTools } from "./search";

const KEYS = [
  ["w s", "or Ctrl+wheel zoom"],
  ["a d", "or Shift+drag pan"],
  ["0", "whole run"],
  ["r", "select all in sight"],
  ["n", "next match"],
];

export function timelineView(context: Context): HTMLElement {
  const element = el("section", { className: "card" }, note("Indexing the timeline…"));
  const whenIndexed = (timeline: Timeline) => {
    if (!context.signal.aborted) build(element, timeline, context);
  };
  context.source.timeline.then(whenIndexed).catch(context.fail);
  return element;
}

function build(element: HTMLElement, timeline: Timeline, context: Context): void {
  const notes = timeline.notes.map((text) => el("p", { className: "caveat" }, visible(text)));
  if (timeline.lanes.length + timeline.curves.length === 0) {
    fill(element, note("This run has no timeline."), ...notes);
    document.body.dataset.ready = "timeline";
    return;
  }
  const plot = new Plot(context, timeline);
  const search = searchTools(plot, context);
  const rowChoices = [
    { key: "all", label: "Nested" },
    { key: "flat", label: "Flat" },
  ];
  const arrows = button("Arrows", "Launches and messages", () => {
    plot.setArrows(!plot.hasArrows);
    arrows.ariaPressed = String(plot.hasArrows);
  });
  arrows.ariaPressed = String(plot.hasArrows);
  const showAll = button("", "Show the hidden lanes", () => plot.rearrange({ hidden: new Set() }));
  const hideIdle = button(
    "Hide idle",
    "Hide the lanes in which next to nothing ran at this time",
    () => plot.hideIdle(),
  );
  const tools = div(
    "tools",
    timeline.curves.length > 1 && curveMenu(plot),
    showAll,
    hideIdle,
    arrows,
    choices(rowChoices, plot.layout.flat ? "flat" : "all", (rows) =>
      plot.rearrange({ flat: rows === "flat" }),
    ),
    div(
      "choices",
      button("−", "Zoom out (s)", () => plot.zoom(2)),
      button("+", "Zoom in (w)", () => plot.zoom(0.5)),
      button("All", "The whole run (0)", () => plot.show(plot.whole)),
    ),
    saveButton("timeline", (painter) => {
      const frame = plot.frame();
      drawFrame(painter, frame);
      return painter.finish(frame.geometry.width, frame.geometry.height);
    }),
  );
  const thinned = span("thinned");
  plot.onFrame = ({ arrows }) => {
    const { size } = plot.arrangement.hidden;
    Object.assign(showAll, { hidden: size === 0, textContent: `Show ${size} hidden` });
    thinned.textContent = arrows?.thinned ? "Only some arrows are drawn at this zoom." : "";
  };
  const hints = KEYS.map(([keys, action]) => span("", el("kbd", {}, keys), ` ${action}`));
  fill(
    element,
    div("card-head", search.element, tools),
    readout(plot, context),
    plot.element,
    ...notes,
    div("hints", ...hints, thinned),
  );
  followPointer(plot);
  followKeys(plot, context.signal, search.findNext);
  plot.mount();
  // It starts with the focus, for its keys, but shows that only when Tab comes back to it.
  plot.scroller.classList.add("unmarked");
  plot.scroller.onblur = () => plot.scroller.classList.remove("unmarked");
  plot.scroller.focus({ preventScroll: true });
}

function curveMenu(plot: Plot): HTMLElement {
  const list = div("menu");
  const boxes: HTMLInputElement[] = [];
  const limit = () => {
    for (const box of boxes) box.disabled = !box.checked && plot.curves.length === MAX_CURVES;
  };
  const onchange = () => {
    plot.setCurves(boxes.flatMap((box, id) => (box.checked ? [id] : [])));
    plot.onSelection?.();
    limit();
  };
  // A large run has thousands of curves, so they are listed only when the menu opens.
  const ontoggle = () => {
    for (let id = boxes.length; id < plot.timeline.curves.length; id++) {
      boxes.push(el("input", { type: "checkbox", checked: plot.curves.includes(id), onchange }));
      list.append(el("label", {}, boxes[id], curveLabel(plot.timeline, id)));
    }
    limit();
  };
  return el("details", { ontoggle }, el("summary", {}, "Power"), list);
}
