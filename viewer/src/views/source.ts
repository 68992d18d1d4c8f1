// The lines and functions on which samples fell.

import type { Context } from "../context";
import type { Place, SampledFunction, SourceLine } from "../data/report";
import { card, div, el, note, searchBox } from "../dom";
import { visible } from "../names";
import { count, joules, percent, seconds } from "../units";
import { bar, greatest } from "./cells";
import { type Column, Table, numeric } from "./table";

const FIRST_LINES = 15;

const fileName = (path: string) => path.slice(path.lastIndexOf("/") + 1);
const apportioned = (value: number | null) => `~${joules(value)}`;

export function functionColumns({ names }: Context): Column<SampledFunction>[] {
  return [
    {
      key: "name",
      label: "Function",
      style: "name",
      value: (row) => names.short(row.function),
      show: (row) => el("span", { title: visible(row.function) }, names.short(row.function)),
    },
    {
      key: "module",
      label: "In",
      style: "text",
      value: ({ module }) => (module === null ? null : visible(fileName(module))),
    },
    numeric("self", "Self", (row) => row.self_s, seconds, "CPU time in the function itself"),
    numeric("total", "Total", (row) => row.total_s, seconds, "With all that it called"),
    numeric("energy", "Energy", (row) => row.energy_j, apportioned, "Shared out by samples"),
  ];
}

function located({ file, line }: Place): string {
  return file === null ? "no line" : visible(fileName(file)) + (line === null ? "" : `:${line}`);
}

function mainStall({ stalls, samples }: SourceLine): string | null {
  const main = Object.entries(stalls ?? {})
    .sort((a, b) => b[1] - a[1])
    .at(0);
  return main ? `${visible(main[0])} ${percent(main[1] / samples)}` : null;
}

/** The kernel or real function that a line's code lies in. */
function owner(line: SourceLine): string | null {
  return line.kernel ?? (line.inlined_at.at(-1) ?? line).function;
}

const lineColumns = ({ names }: Context, mostSamples: number): Column<SourceLine>[] => [
  {
    key: "line",
    label: "Line",
    style: "text",
    value: located,
    show: (row) => {
      const calls = row.inlined_at.map((call) => `inlined at ${located(call)}`);
      return el("span", { title: [visible(row.file ?? ""), ...calls].join("\n") }, located(row));
    },
  },
  {
    key: "text",
    label: "Code",
    style: "name",
    value: (row) => row.text?.trim() ?? "",
    show: (row) => el("code", {}, visible(row.text?.trim().replaceAll("\t", " ") ?? "")),
  },
  {
    key: "owner",
    label: "In",
    style: "text",
    value: owner,
    show: (row) => el("span", { title: visible(owner(row) ?? "") }, names.short(owner(row) ?? "")),
  },
  { key: "stall", label: "Main stall", style: "text", value: mainStall },
  numeric("samples", "Samples", (row) => row.samples, count),
  numeric("time", "Time", (row) => row.time_s, seconds),
  numeric("energy", "Energy", (row) => row.energy_j, apportioned, "Shared out by samples"),
  numeric("share", "Share", (row) => row.share, percent, "Of its kernel or function"),
  {
    key: "bar",
    label: "",
    style: "bars",
    value: (row) => row.samples,
    show: (row) => bar(row.samples / mostSamples, "time"),
  },
];

export function sourceView(context: Context): HTMLElement {
  const { report, address } = context;
  const all = (report.source?.lines ?? []).filter(({ file }) => file !== null);
  const columns = lineColumns(
    context,
    greatest(all, (line) => line.samples),
  );
  const lines = new Table(
    all,
    columns,
    { initial: "-samples", address, setting: "sort" },
    FIRST_LINES,
  );
  const sorting = { initial: "-self", address, setting: "functions" };
  const functions = new Table(report.samples, functionColumns(context), sorting);
  const filter = (text: string) => {
    address.set({ q: text });
    const has = (name: string | null) => name?.toLowerCase().includes(text.toLowerCase());
    lines.show(all.filter((line) => [owner(line), line.function, line.file].some(has)));
    functions.show(report.samples.filter((row) => has(row.function)));
  };
  filter(address.text("q"));
  const search = searchBox("Filter by function or file (/)", address.text("q"), filter);
  const none = note("No sample has a line. Compile with -g for those.");
  return div(
    "page",
    card("Hot lines", [search], all.length > 0 ? lines.element : none),
    report.samples.length > 0 && card("Sampled functions", [], functions.element),
  );
}
