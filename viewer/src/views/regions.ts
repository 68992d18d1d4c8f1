// The tables of the host's regions and of the GPUs' kernels.

import type { Context } from "../context";
import { type Group, type Region, isOnGpu } from "../data/report";
import { card, div, el, note, searchBox } from "../dom";
import { Chart } from "../paint/chart";
import { JOULES, SECONDS, count, energy, joules, margin, seconds, watts } from "../units";
import { type Bars, drawBars } from "./bars";
import { bar, energyColumns, greatest, groupLetters, nameColumn } from "./cells";
import { type Column, Table, numeric } from "./table";

const CHARTED = 10;

export const regionsView = (context: Context) => view(context, false);
export const kernelsView = (context: Context) => view(context, true);

export function timeLabel(rows: Region[]): string {
  if (rows.every(isOnGpu)) return "GPU time";
  return rows.every(({ threads }) => threads === 1) ? "Time" : "Thread time";
}

/** The columns that the overview shows too. */
export function leadingColumns(context: Context, rows: Region[]): Column<Region>[] {
  const onGpu = rows.every(isOnGpu);
  const letters = groupLetters(context);
  const second: Column<Region> = onGpu
    ? numeric("each", "Each", (row) => (row.visits ? row.inclusive_s / row.visits : null), seconds)
    : numeric("self", "Self", (row) => row.exclusive_s, seconds, "Without the regions inside");
  const summed = "Summed over ranks, threads and streams, with the regions inside";
  const longest = greatest(rows, (row) => row.inclusive_s);
  const timeBar: Column<Region> = {
    key: "bar",
    label: "",
    style: "bars",
    value: (row) => row.inclusive_s,
    show: (row) => bar(row.inclusive_s / longest, "time"),
  };
  const hasEnergy = rows.some((row) => row.energy_j !== null);
  return [
    nameColumn(context, onGpu ? "Kernel or copy" : "Region"),
    numeric("visits", onGpu ? "Calls" : "Visits", (row) => row.visits, count),
    numeric("time", timeLabel(rows), (row) => row.inclusive_s, seconds, summed),
    second,
    ...(hasEnergy ? energyColumns(rows, (row) => letters.get(row.name)) : [timeBar]),
  ];
}

function view(context: Context, onGpu: boolean): HTMLElement {
  const { report, names, address, signal } = context;
  const all = report.regions.filter((row) => isOnGpu(row) === onGpu);
  const columns: Column<Region>[] = [
    ...leadingColumns(context, all),
    numeric("power", "Power", (row) => row.mean_w, watts),
    numeric("call", "Per call", (row) => row.per_call_j, joules),
    numeric("above", "Above idle", (row) => row.above_idle_j, joules, "Beyond the idle draw"),
  ];
  const table = new Table(all, columns, { initial: "-time", address, setting: "sort" });
  const filter = (text: string) => {
    address.set({ q: text });
    table.show(all.filter(({ name }) => name.toLowerCase().includes(text.toLowerCase())));
  };

  const bars = (): Bars<Region> => ({
    rows: table.rows.slice(0, CHARTED),
    label: (row) => names.short(row.name),
    tip: (row) => ({
      title: row.name,
      facts: [
        [timeLabel(all), seconds(row.inclusive_s)],
        ["Energy", `${energy(row)} ${margin(row)}`],
      ],
    }),
    panels: [
      { title: timeLabel(all), units: SECONDS, colour: "time", value: (row) => row.inclusive_s },
      {
        title: "Energy, with its 95% interval",
        units: JOULES,
        colour: "energy",
        value: (row) => row.energy_j,
        interval: (row) => [row.energy_low_j, row.energy_high_j],
      },
    ],
  });
  const title = onGpu ? "Kernels" : "Regions";
  const chart = new Chart(title, signal, (painter, width) => drawBars(painter, width, bars()));
  table.onChange = () => chart.redraw();
  filter(address.text("q"));

  const hasShares = all.some((row) => energy(row).startsWith("~"));
  const tools = [searchBox("Filter by name (/)", address.text("q"), filter), chart.save];
  const shares = hasShares && note("~ marks a share of the draw, which can be far off.");
  const main = card(title, tools, chart.element, table.element, shares);
  return div("page", main, groups(context, new Set(all.map(({ name }) => name))));
}

function groups({ report, names }: Context, shown: Set<string>) {
  const rows = report.energy.groups.filter((group) => group.names.some((name) => shown.has(name)));
  const members = (group: Group) => group.names.map((name) => names.short(name));
  const columns: Column<Group>[] = [
    { key: "group", label: "Group", style: "text", value: (group) => group.group },
    numeric("rows", "Names", (group) => group.names.length, count),
    {
      key: "members",
      label: "Members",
      style: "name",
      value: (group) => group.names.length,
      show: (group) => el("span", { title: members(group).join("\n") }, members(group).join(", ")),
    },
    ...energyColumns(rows, () => undefined),
  ];
  const why = "These ran in lockstep, so their joint energy is known better than any one's.";
  return (
    rows.length > 0 && card("Inseparable groups", [], note(why), new Table(rows, columns).element)
  );
}
