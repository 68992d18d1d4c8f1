// The one tooltip of the page.

import { div, el, fill } from "./dom";
import { visible } from "./names";

export interface Tip {
  title: string;
  facts: [label: string, value: string][];
}

const MAX_TITLE = 400;
const OFFSET = 14;

const box = el("div", { className: "tooltip", role: "tooltip", hidden: true });

export function showTip({ title, facts }: Tip, x: number, y: number): void {
  const shown = title.length > MAX_TITLE ? `${title.slice(0, MAX_TITLE)}…` : title;
  const list = facts.flatMap(([label, value]) => [el("dt", {}, label), el("dd", {}, value)]);
  fill(box, div("tooltip-title", visible(shown)), el("dl", {}, ...list));
  document.body.append(box);
  box.hidden = false;
  const place = (at: number, size: number, room: number) =>
    `${Math.max(0, at + OFFSET + size < room ? at + OFFSET : at - OFFSET - size)}px`;
  box.style.left = place(x, box.offsetWidth, innerWidth);
  box.style.top = place(y, box.offsetHeight, innerHeight);
}

export function hideTip(): void {
  box.hidden = true;
}
