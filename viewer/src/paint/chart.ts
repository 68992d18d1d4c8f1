// A chart on the page: drawn at the width that it has, with tooltips, links and a saved form.

import { el, fill } from "../dom";
import { type Tip, hideTip, showTip } from "../tooltip";
import { type Box, type Painter, contains } from "./painter";
import { currentTheme } from "./palette";
import { SvgPainter, saveButton } from "./svg";

/** A part of a chart that answers the pointer and the keyboard. */
export interface Spot extends Box {
  tip: () => Tip;
  open?: () => void;
}

export interface Drawing {
  height: number;
  /** Where it needs less than it was given. */
  width?: number;
  spots: Spot[];
}

const HEADINGS = new Map([
  ["ArrowLeft", [-1, 0]],
  ["ArrowRight", [1, 0]],
  ["ArrowUp", [0, -1]],
  ["ArrowDown", [0, 1]],
]);

export class Chart {
  readonly element: HTMLElement;
  readonly save: HTMLElement;
  private readonly cursor = el("div", { className: "cursor", hidden: true });
  private spots: Spot[] = [];
  private current?: Spot;
  private width = 0;

  constructor(
    name: string,
    signal: AbortSignal,
    private readonly draw: (painter: Painter, width: number) => Drawing,
  ) {
    this.element = el("div", { className: "chart", tabIndex: 0, role: "figure", ariaLabel: name });
    this.save = saveButton(name.toLowerCase().replaceAll(" ", "-"), (painter) => {
      const { width = this.width, height } = draw(painter, this.width);
      return painter.finish(width, height);
    });
    const observer = new ResizeObserver(() => {
      if (this.element.clientWidth !== this.width) this.redraw();
    });
    observer.observe(this.element);
    signal.addEventListener("abort", () => observer.disconnect());
    this.element.onpointermove = (event) => this.point(this.spotAt(event), event);
    this.element.onpointerleave = this.element.onblur = () => this.point(undefined);
    this.element.onclick = (event) => this.spotAt(event)?.open?.();
    this.element.onkeydown = (event) => this.onKey(event);
  }

  redraw(): void {
    this.width = this.element.clientWidth;
    if (this.width === 0) return;
    const painter = new SvgPainter(currentTheme());
    const { width = this.width, height, spots } = this.draw(painter, this.width);
    this.spots = spots;
    this.point(undefined);
    fill(this.element, painter.finish(width, height), this.cursor);
  }

  private spotAt({ clientX, clientY }: MouseEvent): Spot | undefined {
    const { left, top } = this.element.getBoundingClientRect();
    return this.spots.find((spot) => contains(spot, clientX - left, clientY - top));
  }

  private point(spot: Spot | undefined, pointer?: MouseEvent): void {
    this.current = spot;
    this.cursor.hidden = !spot;
    this.element.style.cursor = spot?.open ? "pointer" : "";
    if (!spot) {
      hideTip();
      return;
    }
    const { x, y, width, height } = spot;
    const edges = { left: x, top: y, width, height };
    for (const [edge, at] of Object.entries(edges)) this.cursor.style.setProperty(edge, `${at}px`);
    const { left, bottom } = this.cursor.getBoundingClientRect();
    showTip(spot.tip(), pointer?.clientX ?? left, pointer?.clientY ?? bottom);
  }

  private onKey(event: KeyboardEvent): void {
    const heading = HEADINGS.get(event.key);
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "Enter") this.current?.open?.();
    if (!heading) return;
    event.preventDefault();
    this.point(this.current ? neighbour(this.spots, this.current, heading) : this.spots.at(0));
  }
}

/** The nearest spot in a direction, best of all one in the same row or column. */
function neighbour(spots: Spot[], from: Spot, [right, down]: number[]): Spot {
  let [best, least] = [from, Infinity];
  for (const spot of spots) {
    const [across, below] = [spot.x - from.x, spot.y - from.y];
    const ahead = right * across + down * below;
    const isOver = from.x >= spot.x && from.x < spot.x + spot.width;
    const aside = right ? Math.abs(below) : isOver ? 0 : Math.abs(across);
    const distance = ahead + 1000 * aside;
    if (ahead > 0 && distance < least) [best, least] = [spot, distance];
  }
  return best;
}
