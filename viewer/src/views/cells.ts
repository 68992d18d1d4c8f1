// The cells and columns that several tables share.

import { link } from "../address";
import type { Context } from "../context";
import type { Energy, Region } from "../data/report";
import { el, span, svg } from "../dom";
import { visible } from "../names";
import { energy, joules, margin } from "../units";
import type { Column } from "./table";

const [BAR_WIDTH, BAR_HEIGHT] = [120, 14];

export function greatest<Row>(rows: Row[], value: (row: Row) => number | null): number {
  return rows.reduce((most, row) => Math.max(most, value(row) ?? 0), 0);
}

/** A bar, with whiskers if it has an `interval`. All are shares of the widest bar. */
export function bar(share: number, className: string, interval?: number[]): SVGElement {
  const x = (part: number) => (BAR_WIDTH - 1) * (Number.isFinite(part) ? Math.max(0, part) : 0);
  const picture = svg("svg", { width: BAR_WIDTH, height: BAR_HEIGHT, class: `bar ${className}` });
  picture.append(svg("rect", { y: 2, width: x(share), height: BAR_HEIGHT - 4 }));
  if (interval) {
    const [low, high] = interval.map((end) => x(end) + 0.5);
    picture.append(svg("path", { d: `M${low} 3v8m0-4H${high}m0-4v8` }));
  }
  return picture;
}

export function nameColumn({ names, palette }: Context, label: string): Column<Region> {
  const show = ({ name, kind }: Region) => {
    const swatch = span("swatch");
    swatch.style.background = palette.colour(name, kind);
    const href = link("timeline", { q: name.slice(0, 500) });
    return el("a", { href, title: visible(name) }, swatch, names.short(name));
  };
  return { key: "name", label, style: "name", value: ({ name }) => names.short(name), show };
}

/** The letter of each name's inseparable group; the largest group wins. */
export function groupLetters({ report }: Context): Map<string, string> {
  const groups = [...report.energy.groups].reverse();
  return new Map(groups.flatMap(({ group, names }) => names.map((name) => [name, group] as const)));
}

/** Joules, their margin, and a bar with the 95% interval. */
export function energyColumns<Row extends Energy>(
  rows: Row[],
  letter: (row: Row) => string | undefined,
): Column<Row>[] {
  const top = greatest(rows, (row) => row.energy_high_j ?? row.energy_j);
  const value = (row: Row) => row.energy_j;
  const whiskered = (row: Row) => {
    const { energy_low_j: low, energy_high_j: high } = row;
    const interval = low === null || high === null ? undefined : [low / top, high / top];
    const title = interval ? `${joules(low)} to ${joules(high)}` : "No interval is known";
    const picture = bar((row.energy_j ?? 0) / top, "energy", interval);
    return el("span", { title: `${title}; ${row.energy_method ?? ""}` }, picture);
  };
  const marginCell = (row: Row) => {
    const group = letter(row);
    const title = "Its inseparable group, whose joint energy is known better";
    return span("", margin(row), group && el("span", { className: "letter", title }, group));
  };
  const width = ({ energy_j: mid, energy_low_j: low, energy_high_j: high }: Row) =>
    mid === null || low === null || high === null
      ? null
      : Math.max(high - mid, mid - low) / mid || 0;
  return [
    { key: "energy", label: "Energy", value, show: energy },
    { key: "margin", label: "Margin", style: "text", value: width, show: marginCell },
    {
      key: "high",
      label: "95% interval",
      style: "bars",
      value: (row) => row.energy_high_j ?? row.energy_j,
      show: whiskered,
    },
  ];
}
