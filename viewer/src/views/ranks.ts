// The ranks: who talks to whom, what is out of balance, and who waits.

import type { Context } from "../context";
import { type CallPath, type Mpi, isOnGpu } from "../data/report";
import { type Child, card, div, el, note } from "../dom";
import { visible } from "../names";
import { Chart } from "../paint/chart";
import { SECONDS, bytes, count, counted, joules, percent, seconds } from "../units";
import { type Bars, drawBars } from "./bars";
import { energyColumns, greatest } from "./cells";
import { drawMatrix, matrixOf } from "./matrix";
import { type Column, Table, numeric } from "./table";

const CHARTED = 10;
const CAUSES = 5;
/** Of the greatest excess over the mean; a smaller one would not show. */
const SMALLEST_EXCESS = 0.01;

export function ranksView(context: Context): HTMLElement {
  const { mpi } = context.report;
  return div(
    "page",
    div(
      "pair",
      mpi && traffic(context, mpi),
      div("stack", imbalance(context), mpi && causes(context, mpi)),
    ),
    mpi && waits(context, mpi),
    mpi && functions(context, mpi),
  );
}

function traffic({ signal }: Context, mpi: Mpi): HTMLElement {
  const title = "Bytes between ranks";
  const matrix = matrixOf(mpi);
  if (mpi.messages === null) return card(title, [], note("This input does not record messages."));
  const sum = note(
    `${counted(mpi.messages, "message")} of ${bytes(mpi.bytes)} in all. `,
    "Collectives are not in it, and a blank cell had no traffic.",
  );
  if (matrix.cells.length === 0) return card(title, [], sum);
  const chart = new Chart(title, signal, (painter, width) => drawMatrix(painter, width, matrix));
  return card(title, [chart.save], chart.element, sum);
}

function imbalance({ report, names, signal }: Context): Child {
  const excess = (path: CallPath) => (path.rank_max_s ?? path.rank_avg_s) - path.rank_avg_s;
  const most = greatest(report.tree, excess);
  const rows = report.tree.filter((path) => excess(path) > SMALLEST_EXCESS * most);
  if (rows.length === 0) return null;
  const bars: Bars<CallPath> = {
    rows: rows.sort((a, b) => excess(b) - excess(a)).slice(0, CHARTED),
    label: ({ path }) => names.path(path.slice(-2)),
    tip: (row) => ({
      title: row.path.join(" › "),
      facts: [
        ["Least", seconds(row.rank_min_s)],
        ["Mean", `${seconds(row.rank_avg_s)}${isOnGpu(row) ? " of GPU time" : ""}`],
        ["Most", `${seconds(row.rank_max_s)}, on rank ${count(row.slowest_rank)}`],
        ["Above the mean", percent(excess(row) / row.rank_avg_s)],
      ],
    }),
    panels: [
      {
        title: "Time on a rank: mean, least and most",
        units: SECONDS,
        colour: "time",
        value: (row) => row.rank_avg_s,
        interval: (row) => [row.rank_min_s, row.rank_max_s],
      },
    ],
  };
  const chart = new Chart("Imbalance", signal, (painter, width) => drawBars(painter, width, bars));
  const order = note("The call paths whose slowest rank is furthest above the mean.");
  return card("Imbalance", [chart.save], chart.element, order);
}

interface Costly {
  path: string[];
  seconds: number;
  energy_j: number | null;
}

function pathColumn({ names }: Context, label: string): Column<Costly> {
  const show = ({ path }: Costly) =>
    el("span", { title: visible(path.join(" › ")) }, names.path(path));
  return { key: "path", label, style: "name", value: ({ path }) => names.path(path), show };
}

const COST: Column<Costly>[] = [
  numeric("time", "Waiting", (row) => row.seconds, seconds, "Summed over the ranks that waited"),
  numeric("energy", "Energy", (row) => row.energy_j, joules, "Drawn while waiting"),
];

function sortable<Row>({ address }: Context, setting: string, rows: Row[], columns: Column<Row>[]) {
  return new Table(rows, columns, { initial: "-time", address, setting }).element;
}

function causes(context: Context, { imbalances }: Mpi): Child {
  if (!imbalances?.length) return null;
  const table = sortable(context, "causes", imbalances.slice(0, CAUSES), [
    pathColumn(context, "The late ranks were in"),
    {
      key: "ranks",
      label: "Most of all",
      style: "text",
      value: ({ ranks }) => ranks.at(0)?.rank ?? null,
      show: ({ ranks: [most], seconds }) =>
        `rank ${most.rank} (${percent(most.seconds / seconds)})`,
    },
    ...COST,
  ]);
  return card("Main causes of waiting", [], table);
}

function waits(context: Context, { waits }: Mpi): Child {
  if (waits === null) return card("Where ranks waited", [], note("Wait states need a trace."));
  const rows = waits.flatMap(({ kind, places }) => places.map((place) => ({ kind, ...place })));
  const spelt = (kind: string) => kind.replace("init_", "init or ").replace("_", " ");
  const table = sortable(context, "waits", rows, [
    pathColumn(context, "Call path"),
    { key: "kind", label: "Kind", style: "text", value: ({ kind }) => spelt(kind) },
    numeric("calls", "Calls", (row) => row.calls, count),
    ...COST,
  ]);
  return rows.length > 0 && card("Where ranks waited", [], table);
}

function functions(context: Context, { functions }: Mpi): Child {
  const table = sortable(context, "sort", functions, [
    { key: "name", label: "Function", style: "name", value: ({ name }) => visible(name) },
    numeric("calls", "Calls", (row) => row.calls, count),
    numeric("sent", "Sent", (row) => row.sent_bytes, bytes),
    numeric("received", "Received", (row) => row.received_bytes, bytes),
    numeric("time", "Time", (row) => row.total_s, seconds),
    ...energyColumns(functions, () => undefined).slice(0, 2),
  ]);
  return functions.length > 0 && card("MPI functions", [], table);
}
