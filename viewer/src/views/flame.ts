// The flame graph: call paths from the top down, as wide as their time or their joules.

import type { Context } from "../context";
import { isOnGpu } from "../data/report";
import { type Choice, card, choices, div, el, fill, note, searchBox } from "../dom";
import { visible } from "../names";
import { Chart, type Drawing, type Spot } from "../paint/chart";
import { type Painter, fitted, textWidth } from "../paint/painter";
import { LABEL_INK, NEUTRAL } from "../paint/palette";
import type { Tip } from "../tooltip";
import { count, energy, joules, margin, percent, seconds } from "../units";
import { bar } from "./cells";
import { type Frame, UNATTRIBUTED, regionFrames, sampledFrames } from "./frames";
import { type Column, Table, numeric } from "./table";

const ROW = 22;
const NARROWEST = 0.5;
const LISTED = 12;

function measures({ report }: Context, isSampled: boolean): Choice[] {
  const lack = (isMeasured: boolean) => (isMeasured ? undefined : "Not measured in this run");
  if (isSampled) {
    const hasJoules = report.sampling?.tree.some((path) => path.energy_j !== null) ?? false;
    return [
      { key: "time", label: "CPU time" },
      { key: "joules", label: "Joules", lack: lack(hasJoules) },
    ];
  }
  const { tree } = report;
  const hasGpu = tree.some(isOnGpu);
  return [
    { key: "time", label: hasGpu ? "Host time" : "Time", lack: lack(!tree.every(isOnGpu)) },
    ...(hasGpu ? [{ key: "gpu", label: "GPU time" }] : []),
    { key: "joules", label: "Joules", lack: lack(tree.some((path) => path.energy_j !== null)) },
  ];
}

export function flameView(context: Context): HTMLElement {
  const { report, address } = context;
  const element = div("page");
  const sampled = report.sampling?.tree ?? [];
  const show = () => {
    const isSampled =
      sampled.length > 0 && (address.text("of") === "samples" || !report.tree.length);
    const trees = [
      { key: "regions", label: "Regions" },
      { key: "samples", label: "Samples" },
    ];
    const switcher = choices(trees, isSampled ? "samples" : "regions", (of) => {
      address.set({ of, at: null });
      show();
      element.querySelector<HTMLElement>("[aria-pressed=true]")?.focus();
    });
    const hasBoth = sampled.length > 0 && report.tree.length > 0;
    fill(element, ...new Flame(context, isSampled).cards(hasBoth ? switcher : null));
  };
  show();
  return element;
}

class Flame {
  private readonly options: Choice[];
  private readonly chart: Chart;
  private readonly list = div("");
  private measure: Choice;
  private frames: Frame[] = [];

  constructor(
    private readonly context: Context,
    private readonly isSampled: boolean,
  ) {
    this.options = measures(context, isSampled);
    this.measure = this.usable(context.address.text("by"));
    this.chart = new Chart("Flame graph", context.signal, (painter, width) =>
      this.draw(painter, width),
    );
    this.weigh();
  }

  cards(switcher: HTMLElement | null): HTMLElement[] {
    const { address } = this.context;
    const search = searchBox("Search names (/)", address.text("q"), (q) => {
      address.set({ q });
      this.chart.redraw();
    });
    const measure = choices(this.options, this.measure.key, (by) => {
      address.set({ by });
      this.measure = this.usable(by);
      this.weigh();
    });
    const hint = note("Click a frame to zoom to it. The arrow keys and Enter do the same.");
    return [
      card("Flame graph", [search, switcher, measure, this.chart.save], this.chart.element, hint),
      card("Widest frames, without their children", [], this.list),
    ];
  }

  private usable(key: string): Choice {
    const usable = this.options.filter(({ lack }) => lack === undefined);
    return usable.find((option) => option.key === key) ?? usable.at(0) ?? this.options[0];
  }

  private weigh(): void {
    const [{ report }, { key }] = [this.context, this.measure];
    this.frames = this.isSampled ? sampledFrames(report, key) : regionFrames(report, key);
    this.update();
  }

  private focus(): Frame {
    const at = this.context.address.number("at");
    return this.frames.find(({ id, total }) => id === at && total > 0) ?? this.frames[0];
  }

  private spellOwn({ own, path }: Frame): string {
    if (this.measure.key !== "joules") return seconds(own);
    const method = this.isSampled ? "shared" : path?.exclusive_energy_method;
    return own === null ? joules(own) : energy({ energy_j: own, energy_method: method ?? null });
  }

  private spellTotal({ total, parent, path }: Frame): string {
    if (this.measure.key !== "joules") return seconds(total);
    if (path) return energy({ ...path, energy_j: total });
    if (this.isSampled) return `~${joules(total)}`;
    return `${!parent && this.context.report.energy.partial ? "at least " : ""}${joules(total)}`;
  }

  private update(): void {
    this.chart.redraw();
    const focus = this.focus();
    const inside = [focus];
    for (const frame of inside) for (const child of frame.children) inside.push(child);
    const own = (frame: Frame) => frame.own ?? 0;
    const rows = inside.filter((frame) => own(frame) > 0 && frame.parent);
    rows.sort((a, b) => own(b) - own(a));
    const nameCell = (frame: Frame) => {
      const path = ancestry(frame)
        .slice(1)
        .map(({ name }) => name);
      const shown = path.length > 3 ? ["…", ...path.slice(-3)] : path;
      return el("span", { title: visible(path.join(" › ")) }, this.context.names.path(shown));
    };
    const columns: Column<Frame>[] = [
      { key: "name", label: "Call path", style: "name", value: own, show: nameCell },
      { key: "own", label: this.measure.label, value: own, show: (it) => this.spellOwn(it) },
      numeric("share", "Share", (frame) => own(frame) / focus.total, percent),
      {
        key: "bar",
        label: "",
        style: "bars",
        value: own,
        show: (it) =>
          bar(own(it) / own(rows[0]), this.measure.key === "joules" ? "energy" : "time"),
      },
    ];
    fill(this.list, new Table(rows.slice(0, LISTED), columns).element);
  }

  private tip(frame: Frame): Tip {
    const facts: Tip["facts"] = [
      [this.measure.label, this.spellTotal(frame)],
      ["Share of all", percent(frame.total / this.frames[0].total)],
      ["Self", this.spellOwn(frame)],
    ];
    const { path } = frame;
    if (path)
      facts.push(["Visits", count(path.visits)], ["Energy", `${energy(path)} ${margin(path)}`]);
    return { title: frame.name, facts };
  }

  private draw(painter: Painter, width: number): Drawing {
    const { names, palette, address } = this.context;
    const [focus, wanted] = [this.focus(), address.text("q").toLowerCase()];
    const spots: Spot[] = [];
    const box = (frame: Frame, depth: number, x: number, wide: number, isAbove: boolean) => {
      const place = { x, y: depth * ROW, width: wide, height: ROW };
      const isNeutral = frame.kind === "root" || frame.kind === UNATTRIBUTED;
      const isDimmed = isAbove || !frame.name.toLowerCase().includes(wanted);
      const colour = isNeutral ? NEUTRAL : palette.colour(frame.name, frame.kind);
      const painted = { ...place, width: wide - Math.min(1, wide / 3), height: ROW - 1 };
      painter.rect(painted, colour, isDimmed ? 0.25 : 1);
      const name = frame.parent ? names.short(frame.name) : `${this.measure.label}, all`;
      const valued = `${name}: ${this.spellTotal(frame)}`;
      const label = textWidth(valued) < wide - 10 ? valued : fitted(name, wide - 10);
      const ink = isDimmed ? painter.theme.faint : LABEL_INK;
      painter.text(label, x + 5, place.y + ROW / 2 - 0.5, { colour: ink });
      const open = () => {
        address.set({ at: frame.parent && frame.id });
        this.update();
      };
      spots.push({ ...place, tip: () => this.tip(frame), open });
    };

    const above = ancestry(focus).slice(0, -1);
    above.forEach((frame, depth) => box(frame, depth, 0, width, true));
    const scale = width / focus.total;
    const queue = focus.total > 0 ? [{ frame: focus, depth: above.length, x: 0 }] : [];
    for (const { frame, depth, x } of queue) {
      box(frame, depth, x, frame.total * scale, false);
      let next = x;
      for (const child of frame.children) {
        if (child.total * scale >= NARROWEST)
          queue.push({ frame: child, depth: depth + 1, x: next });
        next += child.total * scale;
      }
    }
    return { height: ROW * (1 + (queue.at(-1)?.depth ?? 0)), spots };
  }
}

/** From the root down to `frame`. */
function ancestry(frame: Frame): Frame[] {
  const frames = [];
  for (let step: Frame | null = frame; step; step = step.parent) frames.push(step);
  return frames.reverse();
}
