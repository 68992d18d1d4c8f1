// The page's frame: loads the run, and shows the view that the address names.

import { Address } from "./address";
import type { Context } from "./context";
import { embedded } from "./data/embedded";
import { type Report, isOnGpu } from "./data/report";
import { served } from "./data/served";
import type { Source } from "./data/source";
import { button, div, el, fill, note, span } from "./dom";
import { Names, visible } from "./names";
import { Palette } from "./paint/palette";
import { timelineView } from "./timeline/view";
import { hideTip } from "./tooltip";
import { flameView } from "./views/flame";
import { overview } from "./views/overview";
import { ranksView } from "./views/ranks";
import { kernelsView, regionsView } from "./views/regions";
import { sourceView } from "./views/source";

interface View {
  key: string;
  label: string;
  show: (context: Context) => HTMLElement;
  applies?: (report: Report) => boolean;
}

const VIEWS: View[] = [
  { key: "overview", label: "Overview", show: overview },
  { key: "timeline", label: "Timeline", show: timelineView },
  {
    key: "flame",
    label: "Flame graph",
    show: flameView,
    applies: ({ tree, samples }) => tree.length + samples.length > 0,
  },
  {
    key: "regions",
    label: "Regions",
    show: regionsView,
    applies: ({ regions }) => !regions.every(isOnGpu),
  },
  {
    key: "kernels",
    label: "Kernels",
    show: kernelsView,
    applies: ({ regions }) => regions.some(isOnGpu),
  },
  {
    key: "ranks",
    label: "Ranks",
    show: ranksView,
    applies: ({ run, mpi }) => run.ranks > 1 || mpi !== null,
  },
  {
    key: "source",
    label: "Source",
    show: sourceView,
    applies: ({ source, samples }) => samples.length > 0 || Boolean(source?.lines.length),
  },
];

const app = document.getElementById("app") ?? document.body;
const problem = el("div", { className: "problem", role: "alert", hidden: true });

function fail(error: unknown): void {
  fill(problem, visible(error instanceof Error ? error.message.trim() : String(error)));
  problem.hidden = false;
}

function setTheme(theme: string | null): void {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)").matches;
  const isDark = theme === "dark" || (theme !== "light" && prefersDark);
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
}

function start(source: Source): void {
  const { report } = source;
  const shared = { source, report, names: new Names(source.shortNames), fail };
  const palette = new Palette(report);
  const views = VIEWS.filter((view) => view.applies?.(report) ?? true);
  const tabs = views.map(({ key, label }, place) =>
    el("a", { href: `#${key}`, title: `Key: ${place + 1}` }, label),
  );
  const main = el("main");
  let shown: { address: Address; tab: HTMLAnchorElement; ending: AbortController } | undefined;
  let theme: string | null = null;

  const show = (hash: string) => {
    if (shown) {
      shown.address.leave();
      shown.ending.abort();
      shown.tab.href = shown.address.apply({ theme: null }).toString();
    }
    const asked = new Address(hash);
    const place = views.findIndex((view) => view.key === asked.view);
    const [view, tab] = [views[Math.max(0, place)], tabs[Math.max(0, place)]];
    const address = place < 0 ? new Address(view.key) : asked;
    shown = { address, tab, ending: new AbortController() };
    theme = address.text("theme") || theme;
    setTheme(theme);
    if (theme) address.set({ theme });
    tab.href = address.toString();
    for (const other of tabs) other.ariaCurrent = other === tab ? "page" : null;
    hideTip();
    problem.hidden = true;
    delete document.body.dataset.ready;
    main.className = view.key;
    fill(main, view.show({ ...shared, palette, address, signal: shown.ending.signal }));
    main.scrollTop = 0;
    if (view.key !== "timeline") document.body.dataset.ready = view.key;
  };
  const showAgain = () => show(shown?.address.toString() ?? "");
  const switchTheme = () => {
    shown?.address.set({
      theme: document.documentElement.dataset.theme === "dark" ? "light" : "dark",
    });
    showAgain();
  };

  const command = visible(report.run.command.join(" "));
  const narrowed = el("span", { className: "badge", hidden: true });
  source.timeline.then((timeline) => {
    narrowed.hidden = timeline.narrowed === null;
    fill(narrowed, visible(`Only ${timeline.narrowed ?? ""}`));
  }, fail);
  const header = el(
    "header",
    {},
    span("brand", "ergscope"),
    el("nav", { ariaLabel: "Views" }, ...tabs),
    el("h1", { title: command }, command),
    narrowed,
    !report.run.complete && span("badge", "Incomplete run"),
    button("Light / dark", "Switch between light and dark (t)", switchTheme),
  );
  fill(app, header, problem, main);

  addEventListener("hashchange", () => show(location.hash));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", showAgain);
  addEventListener("keydown", (event) => {
    const { key, target, ctrlKey, metaKey, altKey } = event;
    const isTyping = target instanceof HTMLInputElement && target.type === "search";
    if (isTyping || ctrlKey || metaKey || altKey) return;
    if (/^[1-9]$/.test(key)) tabs.at(Number(key) - 1)?.click();
    else if (key === "t") switchTheme();
    else if (key === "/") main.querySelector<HTMLElement>("input[type=search]")?.focus();
    else return;
    event.preventDefault();
  });
  show(location.hash);
}

setTheme(null);
fill(app, problem, div("page", note("Reading the run…")));
const data = document.getElementById("ergscope-data");
(data ? embedded(data.textContent) : served()).then(start).catch((error: unknown) => {
  fill(app, problem);
  fail(error);
});
