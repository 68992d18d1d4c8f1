// The lines and functions on which samples fell.

import type { Context } from "../context";
import type { Place, SampledFunction, SourceLine } from "../data/report";
import { button, card, div, el, fill, note, searchBox } from "../dom";
import { visible } from "../names";
import { count, counted, joules, percent, seconds } from "../units";
import { bar } from "./cells";
import { type Column, Table, numeric } from "./table";

const FIRST_OWNERS = 8;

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

const LINE_COLUMNS: Column<SourceLine>[] = [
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
    label: "",
    style: "name",
    value: (row) => row.text?.trim() ?? "",
    show: (row) => el("code", {}, visible(row.text?.trim().replaceAll("\t", " ") ?? "")),
  },
  { key: "stall", label: "Main stall", style: "text", value: mainStall },
  numeric("samples", "Samples", (row) => row.samples, count),
  numeric("time", "Time", (row) => row.time_s, seconds),
  numeric("energy", "Energy", (row) => row.energy_j, apportioned, "Shared out by samples"),
  numeric("share", "Share", (row) => row.share, percent),
  {
    key: "bar",
    label: "",
    style: "chart",
    value: (row) => row.share,
    show: (row) => bar(row.share, "time"),
  },
];

/** Lines by their kernel or real function, the hottest first. */
function byOwner(lines: SourceLine[]): [string, SourceLine[]][] {
  const owners = new Map<string, SourceLine[]>();
  for (const line of lines) {
    const owner = line.kernel ?? (line.inlined_at.at(-1) ?? line).function ?? "unknown";
    const known = owners.get(owner);
    if (known) known.push(line);
    else owners.set(owner, [line]);
  }
  return [...owners];
}

export function sourceView(context: Context): HTMLElement {
  const { report, names, address } = context;
  const owners = byOwner(report.source?.lines ?? []).filter(([, lines]) =>
    lines.some(({ file }) => file !== null),
  );
  const sorting = { initial: "-self", address, setting: "sort" };
  const functions = new Table(report.samples, functionColumns(context), sorting);
  const listing = div("listing");

  const show = (text: string, limit = FIRST_OWNERS) => {
    address.set({ q: text });
    const has = (name: string | null) => name?.toLowerCase().includes(text.toLowerCase());
    functions.show(report.samples.filter((row) => has(row.function)));
    const found = owners.filter(
      ([name, lines]) => has(name) || lines.some(({ file }) => has(file)),
    );
    const parts = found.slice(0, limit).flatMap(([name, lines]) => {
      const samples = lines.reduce((sum, line) => sum + line.samples, 0);
      const size = el("small", {}, counted(samples, "sample"));
      const title = el("h3", { title: visible(name) }, names.short(name), size);
      return [title, new Table(lines, LINE_COLUMNS).element];
    });
    const more = button(`Show more of ${count(found.length)}`, "", () => show(text, 3 * limit));
    const none = owners.length === 0 && note("No sample has a line. Compile with -g for those.");
    fill(listing, none, ...parts, found.length > limit && more);
  };
  show(address.text("q"));
  const search = searchBox("Filter by function or file (/)", address.text("q"), show);
  return div(
    "page",
    card("Hot lines", [search], listing),
    report.samples.length > 0 && card("Sampled functions", [], functions.element),
  );
}
