// The timeline's state and its canvas: what is shown, loading it, and drawing it.

import type { Context } from "../context";
import { type Row, type Span, type Timeline, matching } from "../data/source";
import { div, el } from "../dom";
import { CanvasPainter } from "../paint/canvas";
import { currentTheme } from "../paint/palette";
import { type Frame, type Selection, drawFrame } from "./frame";
import { type Geometry, divide } from "./geometry";
import type { Arrangement, Layout } from "./layout";
import { Looks } from "./looks";
import { MAX_CURVES, defaultCurves, describeCurve } from "./power";
import { Ruler } from "./ruler";
import { type Needs, Store } from "./store";
import { RowPainter, busyNs } from "./visits";

const NARROWEST_NS = 100;
const FLAT_FROM_LANES = 48;
/** In pixels. It keeps the lanes of one request within what the server takes. */
const FURTHEST_AHEAD = 1200;
/** Only the two steps at the ends can hold time that is out of sight. */
const IDLE_STEPS = 32;

export class Plot {
  readonly canvas = el("canvas");
  readonly scroller: HTMLElement;
  readonly element: HTMLElement;
  readonly whole: Span;
  readonly arrangement: Arrangement;
  span: Span;
  selection: Selection | null = null;
  selectionLabel = "";
  matches: boolean[] | null = null;
  curves: number[] = [];
  hasArrows: boolean;
  onSelection?: () => void;
  onFrame?: (frame: Frame) => void;

  private readonly spacer = div("");
  private readonly store: Store;
  private readonly looks: Looks;
  private described: ReturnType<typeof describeCurve>[] = [];
  private geometry: Geometry;
  private visits?: RowPainter;
  private isLoading = false;
  private isScheduled = false;

  constructor(
    private readonly context: Context,
    readonly timeline: Timeline,
  ) {
    const { address } = context;
    const ariaLabel = "Timeline. W and S zoom, A and D pan, R selects what is shown.";
    const properties = { className: "scroller", tabIndex: 0, role: "application", ariaLabel };
    this.scroller = el("div", properties, this.canvas, this.spacer);
    this.element = div("stage", this.scroller);
    this.store = new Store(context.source);
    this.looks = new Looks(timeline, context.names, context.palette);
    const from = timeline.start_ns;
    this.whole = { from, to: Math.max(timeline.end_ns, from + NARROWEST_NS) };
    this.span = this.within({
      from: address.number("from") ?? from,
      to: address.number("to") ?? this.whole.to,
    });
    const rows =
      address.text("rows") || (timeline.lanes.length >= FLAT_FROM_LANES ? "flat" : "all");
    this.arrangement = { flat: rows === "flat", hidden: new Set(address.integers("hide")) };
    this.hasArrows = address.text("arrows") !== "off";
    this.geometry = this.divide(0, 0);
    this.chooseCurves(address.text("power") ? address.integers("power") : defaultCurves(timeline));
  }

  get layout(): Layout {
    return this.geometry.layout;
  }

  /** Starts drawing, once `element` is in the page. */
  mount(): void {
    const { address, signal } = this.context;
    const { lanes } = this.timeline;
    this.measure();
    const ofRank = lanes.findIndex(({ rank }) => rank !== null && rank === address.number("rank"));
    const lane = Math.floor(address.number("lane") ?? ofRank);
    this.scroller.scrollTop = this.layout.top(lane);
    this.scroller.onscroll = () => {
      const { scrollTop } = this.scroller;
      address.set({
        lane: scrollTop > 0 ? (this.layout.laneAt(scrollTop) ?? null) : null,
        rank: null,
      });
      this.refresh(true);
    };
    const observer = new ResizeObserver(() => this.measure());
    observer.observe(this.element);
    observer.observe(this.scroller);
    signal.addEventListener("abort", () => observer.disconnect());

    const range = address.integers("range");
    const row = address.integers("row").find((it) => it >= 0 && it < this.rowCount()) ?? null;
    if (range.length === 2) this.select({ from: range[0], to: range[1], row });
  }

  show(span: Span): void {
    this.span = this.within(span);
    const { from, to } = this.span;
    const isWhole = from <= this.whole.from && to >= this.whole.to;
    this.context.address.set({
      from: isWhole ? null : Math.round(from),
      to: isWhole ? null : Math.round(to),
    });
    this.refresh();
  }

  /** Shows `span` with room around it. */
  showAround({ from, to }: Span, margins = 0.05): void {
    const margin = margins * Math.max(to - from, NARROWEST_NS);
    this.show({ from: from - margin, to: to + margin });
  }

  /** Widens the window by `factor`, keeping the moment `fixedNs` where it is. */
  zoom(factor: number, fixedNs = (this.span.from + this.span.to) / 2): void {
    const { from, to } = this.span;
    const scaled = (ns: number) =>
      fixedNs + (ns - fixedNs) * Math.max(factor, NARROWEST_NS / (to - from));
    this.show({ from: scaled(from), to: scaled(to) });
  }

  pan(pixels: number): void {
    const { from, to } = this.span;
    const shift = (pixels * (to - from)) / this.geometry.lanes.width;
    this.show({ from: from + shift, to: to + shift });
  }

  select(selection: Selection | null): void {
    const inside = (ns: number) =>
      Math.round(Math.max(this.whole.from, Math.min(this.whole.to, ns)));
    const ends = selection ? [selection.from, selection.to].map(inside).sort((a, b) => a - b) : [];
    this.selection = selection && { from: ends[0], to: ends[1], row: selection.row };
    this.context.address.set({ range: ends.join(), row: selection?.row ?? null });
    this.onSelection?.();
    this.refresh();
  }

  highlight(text: string): void {
    this.matches = text ? matching(this.timeline, text) : null;
    this.context.address.set({ q: text });
    this.refresh();
  }

  scrollToRow(row: number): void {
    if (this.arrangement.hidden.delete(this.layout.place(row).lane)) this.rearrange({});
    const [{ y }, { height }] = [this.layout.place(row), this.geometry.lanes];
    const below = y - this.scroller.scrollTop;
    if (below < 0 || below + this.layout.rowHeight > height)
      this.scroller.scrollTop = y - height / 2;
  }

  rearrange(changes: Partial<Arrangement>): void {
    const lane = this.layout.laneAt(this.scroller.scrollTop) ?? -1;
    const { flat, hidden } = Object.assign(this.arrangement, changes);
    this.context.address.set({ rows: flat ? "flat" : "all", hide: [...hidden].join() });
    this.measure();
    if (this.scroller.scrollTop > 0 && !hidden.has(lane))
      this.scroller.scrollTop = this.layout.top(lane);
  }

  hide(lanes: number[]): void {
    this.rearrange({ hidden: new Set([...this.arrangement.hidden, ...lanes]) });
  }

  /** Hides the lanes in which less than a pixel's worth ran in the time shown. */
  hideIdle(): void {
    const { source, signal, fail } = this.context;
    const { span } = this;
    const pixelNs = (span.to - span.from) / this.geometry.lanes.width;
    const [from, to] = [Math.floor(span.from), Math.ceil(span.to)];
    const query = { from, to, step: Math.ceil((to - from) / IDLE_STEPS) };
    const outermost = this.timeline.lanes.map((lane) => lane.first_row);
    const hide = (rows: Row[]) => {
      const idle = rows.flatMap((row, lane) => (busyNs(row, span) < pixelNs ? [lane] : []));
      if (!signal.aborted) this.hide(idle);
    };
    source.rows(outermost, query).then(hide, fail);
  }

  setArrows(hasArrows: boolean): void {
    this.hasArrows = hasArrows;
    this.context.address.set({ arrows: hasArrows ? null : "off" });
    this.refresh();
  }

  setCurves(ids: number[]): void {
    this.chooseCurves(ids);
    this.context.address.set({ power: this.curves.join() || "none" });
    this.measure();
  }

  frame(): Frame {
    const { geometry, layout, store, selection, selectionLabel } = this;
    const visits = this.rowPainter();
    return {
      geometry,
      layout,
      store,
      visits,
      selection,
      selectionLabel,
      ruler: visits.ruler,
      paused: this.timeline.paused,
      scrollTop: Math.round(this.scroller.scrollTop),
      curves: this.curves.map((id, i) => ({ ...this.described[i], curve: store.curves.get(id) })),
      arrows: this.hasArrows ? store.arrows : undefined,
    };
  }

  /**
   * Draws what is at hand in the next frame, and loads the rest with one request at a time. A scroll
   * loads ahead, so that few of its frames ask for anything and none has to wait.
   */
  refresh(isScrolling = false): void {
    const { signal, fail } = this.context;
    if (signal.aborted || this.geometry.width === 0) return;
    delete document.body.dataset.ready;
    if (!this.isScheduled) requestAnimationFrame(() => this.draw());
    this.isScheduled = true;
    const [wanted, loaded] = isScrolling ? [0.5, 1.5] : [0, 0.25];
    if (this.isLoading || this.store.has(this.needs(wanted))) return;
    this.isLoading = true;
    const loading = this.store.load(this.needs(loaded)).finally(() => (this.isLoading = false));
    loading.then(() => this.refresh(), fail);
  }

  private draw(): void {
    this.isScheduled = false;
    if (this.context.signal.aborted) return;
    const [began, frame] = [performance.now(), this.frame()];
    const { width, height } = this.geometry;
    const rows = drawFrame(new CanvasPainter(this.canvas, width, height, currentTheme()), frame);
    Object.assign(this.canvas.dataset, { rowsDrawn: rows, drawMs: performance.now() - began });
    this.onFrame?.(frame);
    const isComplete = this.store.has(this.needs());
    this.element.classList.toggle("loading", !isComplete);
    const { dataset } = document.body;
    if (isComplete)
      Object.assign(dataset, { ready: "timeline", frames: +(dataset.frames ?? 0) + 1 });
  }

  private measure(): void {
    const [width, room] = [this.scroller.clientWidth, this.element.clientHeight];
    this.geometry = this.divide(width, room);
    this.scroller.style.height = this.canvas.style.height = `${this.geometry.height}px`;
    this.spacer.style.height = `${this.layout.height - this.geometry.lanes.height}px`;
    this.refresh();
  }

  private rowPainter(): RowPainter {
    const { span, matches, visits } = this;
    const { x, width } = this.geometry.lanes;
    const isSameAxis =
      visits?.ruler.span === span && visits.ruler.left === x && visits.ruler.width === width;
    if (isSameAxis && visits.matches === matches) return visits;
    return (this.visits = new RowPainter(new Ruler(span, x, width), this.looks, matches));
  }

  private divide(width: number, room: number): Geometry {
    const {
      timeline: { lanes },
      arrangement,
      curves,
    } = this;
    const labels = this.looks.keys.map(({ label }) => label);
    return divide({ lanes, arrangement, labels, hasPower: curves.length > 0 }, width, room);
  }

  /** What lies in sight, or up to `beyond` windows' heights above or below. */
  private needs(beyond = 0): Needs {
    const { layout, span, curves } = this;
    const [top, { width, height }] = [Math.round(this.scroller.scrollTop), this.geometry.lanes];
    const reach = Math.min(beyond * height, FURTHEST_AHEAD);
    const [from, to] = [top - reach, top + height + reach];
    return {
      span,
      width,
      curves,
      rows: layout.rowsBetween(from, to).map(({ row }) => row),
      arrowLanes: this.hasArrows ? layout.lanesBetween(from, to) : [],
      lanesInSight: layout.lanesIn(height),
    };
  }

  private chooseCurves(ids: number[]): void {
    const { timeline } = this;
    const known = [...new Set(ids)].filter((id) => id >= 0 && id < timeline.curves.length);
    this.curves = known.slice(0, MAX_CURVES);
    this.described = this.curves.map((id) => describeCurve(this.context.report, timeline, id));
  }

  private rowCount(): number {
    return this.timeline.lanes.reduce((sum, lane) => sum + lane.rows, 0);
  }

  private within({ from, to }: Span): Span {
    const { whole } = this;
    if (to <= from) return whole;
    const length = Math.min(whole.to - whole.from, Math.max(NARROWEST_NS, to - from));
    const start = Math.max(whole.from, Math.min(from, whole.to - length));
    return { from: start, to: start + length };
  }
}
