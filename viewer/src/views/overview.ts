// The first view: totals, findings, what leads in time and energy, and how far to trust it.

import { link } from "../address";
import type { Context } from "../context";
import { type Domain, type Finding, type Report, isOnGpu } from "../data/report";
import { type Child, card, div, el, fill, note, span } from "../dom";
import { visible } from "../names";
import { Chart } from "../paint/chart";
import { defaultCurves, describeCurve, drawPower } from "../timeline/power";
import { RULER_HEIGHT, Ruler } from "../timeline/ruler";
import { count, counted, joules, percent, seconds, watts } from "../units";
import { bar, greatest } from "./cells";
import { leadingColumns } from "./regions";
import { functionColumns } from "./source";
import { type Column, Table, numeric } from "./table";

const TOP_ROWS = 6;
const POWER_HEIGHT = 170;
const POWER_STEPS = 1500;
const OF_WHAT = "Of the time that the GPUs or ranks had";

export function overview(context: Context): HTMLElement {
  const { report } = context;
  return div(
    "page",
    totals(report),
    findings(report),
    report.energy.domains.length > 0 && power(context),
    top(context, true),
    top(context, false),
    functions(context),
    domains(context),
    trust(report),
    metadata(report),
  );
}

function totals({ run, energy, regions, mpi }: Report): HTMLElement {
  const tile = (label: string, value: string, detail: Child) =>
    div("tile", div("label", label), div("value", value), div("detail", detail));
  const ending =
    run.signal !== null
      ? `ended by signal ${run.signal}`
      : run.exit_code !== null && `exit status ${run.exit_code}`;
  const isPart = run.measured_s !== null && run.measured_s < 0.999 * (run.wall_s ?? 0);
  const timed = isPart ? `${seconds(run.measured_s)} measured` : ending;
  const total = `${energy.partial ? "at least " : ""}${joules(energy.total_j)}`;
  const gpuWork = regions.filter(isOnGpu);
  const gpuS = gpuWork.reduce((sum, row) => sum + row.inclusive_s, 0);
  const threads = run.threads !== null && counted(run.threads, "thread");
  return div(
    "tiles",
    tile("Wall time", seconds(run.wall_s), run.wall_s === null ? "not recorded" : timed),
    energy.total_j === null
      ? tile("Energy", joules(null), "not measured")
      : tile("Energy", total, energy.mean_w !== null && `at ${watts(energy.mean_w)}`),
    gpuWork.length > 0 && tile("GPU time", seconds(gpuS), "over all streams"),
    mpi && tile("In MPI", seconds(mpi.total_s), "over all ranks"),
    run.ranks > 1 && tile("Ranks", count(run.ranks), threads),
    tile(
      "Events",
      count(run.events),
      run.events === null ? "not recorded" : run.ranks <= 1 && threads && `on ${threads}`,
    ),
  );
}

function whereToLook({ look }: Finding): HTMLElement {
  const { region, rank, start_s: start, end_s: end } = look;
  if (start !== null && end !== null) {
    const [from, to] = [start, end].map((moment) => Math.round(1e9 * moment));
    const margin = Math.round((to - from) / 2);
    const settings = { from: from - margin, to: to + margin, range: `${from},${to}`, rank };
    return el("a", { href: link("timeline", settings) }, "See the worst case");
  }
  const tables = new Map([
    ["mpi", link("ranks")],
    ["tree", link("ranks")],
    ["energy", link("timeline")],
  ]);
  const href = tables.get(look.view) ?? link("timeline", { q: region });
  return el("a", { href }, "Look closer");
}

function findings({ findings }: Report): HTMLElement {
  const items = findings.map((finding) =>
    el(
      "li",
      {},
      div(
        "cost",
        div("seconds", seconds(finding.time_s)),
        finding.energy_j !== null && div("joules", joules(finding.energy_j)),
        el("div", { className: "detail", title: OF_WHAT }, percent(finding.share)),
      ),
      div(
        "words",
        el("h3", {}, ...quoting(finding.title)),
        el("p", {}, ...quoting(finding.evidence), " ", finding.advice),
      ),
      whereToLook(finding),
    ),
  );
  const none = note("No large loss was found in what was measured.");
  return card(
    "Findings",
    [],
    items.length > 0 ? el("ol", { className: "findings" }, ...items) : none,
  );
}

/** The report puts names and commands between backticks. */
function quoting(text: string): Child[] {
  const parts = visible(text).split("`");
  if (parts.length % 2 === 0) return [visible(text)];
  return parts.map((part, place) => (place % 2 === 0 ? part : el("code", {}, part)));
}

function power({ source, report, signal, fail }: Context): HTMLElement {
  const element = card("Power", [], div("waiting", note("Reading the sensors' curves…")));
  const show = async () => {
    const timeline = await source.timeline;
    const [ids, from, to] = [defaultCurves(timeline), timeline.start_ns, timeline.end_ns];
    element.hidden = ids.length === 0 || to <= from;
    if (element.hidden) return;
    const curves = await source.power(ids, {
      from,
      to,
      step: Math.ceil((to - from) / POWER_STEPS),
    });
    const shown = ids.map((id, i) => ({
      ...describeCurve(report, timeline, id),
      curve: curves[i],
    }));
    const chart = new Chart("Power", signal, (painter, width) => {
      const ruler = new Ruler({ from, to }, 60, width - 76);
      drawPower(painter, ruler, ruler.box(0, POWER_HEIGHT), shown);
      ruler.drawAxis(painter, POWER_HEIGHT);
      return { height: POWER_HEIGHT + RULER_HEIGHT, spots: [] };
    });
    const open = el("a", { href: link("timeline") }, "Open the timeline");
    fill(element, ...card("Power", [open, chart.save], chart.element).children);
  };
  show().catch(fail);
  return element;
}

function top(context: Context, onGpu: boolean): Child {
  const all = context.report.regions.filter((row) => isOnGpu(row) === onGpu);
  if (all.length === 0) return null;
  const byEnergy = all.filter((row) => row.energy_j !== null);
  byEnergy.sort((a, b) => (b.energy_j ?? 0) - (a.energy_j ?? 0));
  const leading = new Set([...all.slice(0, TOP_ROWS), ...byEnergy.slice(0, TOP_ROWS / 2)]);
  const rows = all.filter((row) => leading.has(row));
  const more = el("a", { href: link(onGpu ? "kernels" : "regions") }, `All ${count(all.length)}`);
  const table = new Table(rows, leadingColumns(context, rows));
  return card(onGpu ? "Top kernels" : "Top regions", [more], table.element);
}

function functions(context: Context): Child {
  const { samples } = context.report;
  const rows = [...samples].sort((a, b) => b.self_s - a.self_s).slice(0, TOP_ROWS);
  const more = el("a", { href: link("source") }, `All ${count(samples.length)}`);
  const table = new Table(rows, functionColumns(context));
  return rows.length > 0 && card("Top functions, by samples", [more], table.element);
}

function domains({ report: { energy }, address }: Context): HTMLElement {
  const rows = energy.domains;
  const most = greatest(rows, (row) => row.joules);
  const isInside = (row: Domain) => rows.some((it) => it.name === row.parent && it.counted);
  const inTotal = (row: Domain) => (row.counted ? "yes" : isInside(row) ? "as a part" : "no");
  const columns: Column<Domain>[] = [
    { key: "name", label: "Domain", style: "text", value: (row) => visible(row.name) },
    { key: "what", label: "Hardware", style: "name", value: (row) => visible(row.description) },
    numeric("energy", "Energy", (row) => row.joules, joules),
    {
      key: "bar",
      label: "",
      style: "bars",
      value: (row) => (rows.length > 1 ? row.joules : null),
      show: (row) => bar((row.joules ?? 0) / most, row.counted ? "energy" : "muted"),
    },
    numeric("power", "Power", (row) => row.mean_w, watts),
    numeric("idle", "Idle", (row) => row.idle_w, watts),
    numeric("cap", "At cap", (row) => row.capped_s, seconds, "Slowed down by the power cap"),
    numeric("period", "Sensor period", (row) => row.period_s, seconds),
    { key: "counted", label: "In total", style: "text", value: inTotal },
  ];
  const { unattributed_j: rest, total_j: total, left_out: leftOut } = energy;
  const sorting = { initial: "", address, setting: "domains" };
  return card(
    "Energy by domain",
    [],
    rows.length > 0
      ? new Table(rows, columns, sorting).element
      : note("No energy was measured in this run."),
    rest !== null &&
      total !== null &&
      note(
        `Unattributed: ${joules(rest)} (${percent(rest / total)}), `,
        "which is idle hardware, code outside regions and other programs.",
      ),
    total !== null &&
      leftOut.length > 0 &&
      note(visible(`Not in the total: ${leftOut.join("; ")}.`)),
  );
}

function trust({ trust }: Report): HTMLElement {
  const { dropped_events: dropped, overhead_s: overhead } = trust;
  const losses =
    dropped > 0 ? `${counted(dropped, "event")} lost.` : "No event is known to be lost.";
  const cost = `The recorder cost an estimated ${seconds(overhead)} of thread time, apart from any GPU tracing.`;
  const warnings = trust.warnings.map(({ code, message }) =>
    el("li", {}, span("badge", code), span("", ...quoting(message))),
  );
  return card(
    "Trust",
    [],
    el("ul", { className: "warnings" }, ...warnings),
    note(losses, " ", overhead !== null && cost),
  );
}

function metadata({ run }: Report): HTMLElement {
  const entries = [["command", run.command.join(" ")], ...Object.entries(run.metadata)];
  const list = entries.flatMap(([key, it]) => [
    el("dt", {}, visible(key)),
    el("dd", {}, visible(it)),
  ]);
  const summary = el("summary", {}, el("h2", {}, "Metadata"));
  return el("details", { className: "card metadata" }, summary, el("dl", {}, ...list));
}
