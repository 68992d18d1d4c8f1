// Search: dims the other names, and steps from one matching visit to the next.

import type { Context } from "../context";
import type { Visit } from "../data/source";
import { button, div, el, searchBox } from "../dom";
import { counted } from "../units";
import type { Plot } from "./plot";

/** A visit that takes less of the window than this is zoomed to. */
const SMALLEST_SHARE = 0.01;

export function searchTools(plot: Plot, { source, address, names, fail }: Context) {
  const status = el("span", { className: "found", role: "status" });
  const highlight = (text: string) => {
    plot.highlight(text);
    const matches = plot.matches?.filter(Boolean).length;
    status.textContent = matches === undefined ? "" : counted(matches, "name");
  };
  const box = searchBox("Search names (/)", address.text("q"), highlight);

  const reveal = ({ row, start_ns: from, length_ns: length, name }: Visit) => {
    const [{ span }, to] = [plot, from + length];
    const isLegible = length === 0 || length >= SMALLEST_SHARE * (span.to - span.from);
    const half = (span.to - span.from - length) / 2;
    if (!isLegible || half < 0) plot.showAround({ from, to }, 4);
    else if (from < span.from || to > span.to) plot.show({ from: from - half, to: to + half });
    plot.scrollToRow(row);
    plot.select({ from, to, row });
    status.textContent = names.short(plot.timeline.names[name].text);
  };
  const find = async (back: boolean) => {
    const { selection, span, whole } = plot;
    const text = box.value;
    if (!text) return;
    const edge = ({ from, to } = span) => ({ at: Math.round(back ? to + 1 : from), row: -1 });
    const here = selection?.row == null ? edge() : { at: selection.from, row: selection.row };
    const visit =
      (await source.find({ text, back, ...here })) ??
      (await source.find({ text, back, ...edge(whole) }));
    if (visit) reveal(visit);
    else status.textContent = "No visit found";
  };
  // In turn, so that a key that is held down steps from the visit that was just found.
  let last = Promise.resolve();
  const findNext = (back: boolean) => void (last = last.then(() => find(back)).catch(fail));

  box.onkeydown = (event) => {
    if (event.key === "Enter") findNext(event.shiftKey);
    if (event.key === "Escape") plot.scroller.focus();
  };
  highlight(box.value);
  const steps = div(
    "choices",
    button("‹", "Previous visit (Shift+Enter)", () => findNext(true)),
    button("›", "Next visit (Enter)", () => findNext(false)),
  );
  return { element: div("tools search", box, steps, status), findNext };
}
