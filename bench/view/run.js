#!/usr/bin/env node
// Prints what the viewer costs beside `report`, and exits with 1 if a target is missed.
//
// bench/view/run.js ERGSCOPE [EVENTS]
//
// Needs a C compiler, Chromium, `npm ci` in viewer/, and 5 bytes an event in the temporary folder.

const { execFileSync } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");

const PIXELS = 1500;
const ROUNDS = 3;
const RANKS = 1000;

if (process.argv.length < 3) {
  console.error("usage: run.js ERGSCOPE [EVENTS]");
  process.exit(2);
}
const ergscope = path.resolve(process.argv[2]);
const most = Number(process.argv[3] ?? 100e6);

const range = (count) => [...Array(count).keys()];
const column = (rows, key) => rows.map((row) => row[key]);
const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;
const quantile = (values, share) =>
  [...values].sort((a, b) => a - b)[Math.floor(share * (values.length - 1))];

function row(what, value, unit, target) {
  const isMissed = target !== undefined && !(value <= target);
  if (isMissed) process.exitCode = 1;
  const aim = target === undefined ? "" : `≤ ${target}${unit}${isMissed ? ", MISSED" : ""}`;
  console.log(`| ${what} | ${Number(value.toPrecision(3))}${unit} | ${aim} |`);
}

async function milliseconds(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

function peakMegabytes(pid) {
  const status = fs.readFileSync(`/proc/${pid}/status`, "utf8");
  return (Number(/VmHWM:\s*(\d+)/.exec(status)[1]) * 1024) / 1e6;
}

/** All that the largest renderer has held, Chromium's own code included. */
async function pageMegabytes(browser) {
  const session = await browser.newBrowserCDPSession();
  const { processInfo } = await session.send("SystemInfo.getProcessInfo");
  const renderers = processInfo.filter((it) => it.type === "renderer");
  return Math.max(...renderers.map((it) => peakMegabytes(it.id)));
}

function record(folder, events) {
  const flags = execFileSync(ergscope, ["config", "--cflags", "--libs"], { encoding: "utf8" });
  const [source, program] = [path.join(__dirname, "../export/events.c"), `${folder}/events`];
  execFileSync("cc", ["-O2", "-pthread", source, "-o", program, ...flags.trim().split(/\s+/)]);
  const run = `${folder}/${events}.erg`;
  execFileSync(ergscope, ["run", "--quiet", "--mode=trace", "-o", run, program, `${events}`]);
  return run;
}

/** Each rank has 200 steps of three uneven phases. */
function writeRanks(folder) {
  const lines = ["rank,name,start_ns,end_ns"];
  for (const rank of range(RANKS)) {
    for (const step of range(200)) {
      const start = step * 1e6;
      const middle = start + 300_000 + ((rank * 7919 + step * 104_729) % 400_000);
      lines.push(`${rank},step,${start},${start + 990_000}`, `${rank},solve,${start},${middle}`);
      lines.push(`${rank},exchange,${middle},${start + 950_000}`);
    }
  }
  fs.writeFileSync(`${folder}/ranks.csv`, lines.join("\n"));
  return `${folder}/ranks.csv`;
}

/** The server's time for a view at each of the first ten halvings, panned across the run. */
async function tileMilliseconds(url) {
  const { start_ns, end_ns, lanes } = await (await fetch(`${url}api/timeline`)).json();
  const ids = range(lanes.reduce((rows, lane) => rows + lane.rows, 0));
  const byZoom = [];
  for (const zoom of range(10)) {
    const length = Math.ceil((end_ns - start_ns) / 2 ** zoom);
    const times = [];
    for (const place of range(21)) {
      const from = start_ns + Math.floor(((end_ns - start_ns - length) * place) / 20);
      const query = `ids=${ids}&from=${from}&to=${from + length}&step=${Math.ceil(length / PIXELS)}`;
      const get = async () => {
        const response = await fetch(`${url}api/rows?${query}`);
        if (!response.ok) throw new Error(await response.text());
        await response.arrayBuffer();
      };
      times.push(await milliseconds(get));
    }
    byZoom.push(quantile(times, 0.5));
  }
  return mean(byZoom);
}

/** From a key to the frame that has all its data, in the page. */
async function keyMilliseconds(page) {
  const press = async (keys) => {
    const times = [];
    for (const key of keys) {
      const [start, before] = [performance.now(), document.body.dataset.frames];
      const event = new KeyboardEvent("keydown", { key, bubbles: true });
      document.querySelector(".scroller").dispatchEvent(event);
      while (document.body.dataset.frames === before) {
        if (performance.now() > start + 10_000) throw new Error(`no frame followed ${key}`);
        await new Promise(requestAnimationFrame);
      }
      times.push(performance.now() - start);
    }
    return times;
  };
  return mean(await page.evaluate(press, "wwwddwwaawwddwwaawwddwwaa"));
}

/** Gives `use` the page at `view`, its server, and the time from the command until it was drawn. */
async function viewing({ serve, ready }, browser, input, view, use) {
  const page = await browser.newPage({ viewport: { width: PIXELS, height: 900 } });
  const start = performance.now();
  const server = await serve(ergscope, [input]);
  try {
    await page.goto(`${server.url}#${view}`);
    await ready(page, view);
    return await use({ page, server, drawn: performance.now() - start });
  } finally {
    await Promise.all([page.close(), server.stop()]);
  }
}

async function measureRun(driver, browser, run) {
  const rounds = [];
  const steer = async ({ page, server, drawn }) => ({
    timeline: drawn,
    key: await keyMilliseconds(page),
    tile: await tileMilliseconds(server.url),
    server: peakMegabytes(server.pid),
    page: await pageMegabytes(browser),
  });
  while (rounds.length < ROUNDS) {
    rounds.push({
      report: await milliseconds(() => execFileSync(ergscope, ["report", run])),
      overview: await viewing(driver, browser, run, "overview", ({ drawn }) => drawn),
      ...(await viewing(driver, browser, run, "timeline", steer)),
    });
  }
  const median = (key) => quantile(column(rounds, key), 0.5);
  return Object.fromEntries(Object.keys(rounds[0]).map((key) => [key, median(key)]));
}

/** Runs in the page, and scrolls by 40 pixels a frame. */
async function scroll() {
  const scroller = document.querySelector(".scroller");
  const frames = [];
  for (let last = await new Promise(requestAnimationFrame); frames.length < 240; ) {
    scroller.scrollTop += 40;
    const now = await new Promise(requestAnimationFrame);
    const { rowsDrawn, drawMs } = scroller.querySelector("canvas").dataset;
    frames.push({ rows: Number(rowsDrawn), draw: Number(drawMs), interval: now - last });
    last = now;
  }
  if (scroller.scrollTop < 40 * 200) throw new Error("the timeline did not scroll");
  return frames;
}

function printTable(fewest, small, large, frames) {
  console.log("| What | Measured | Target |\n|---|---|---|");
  row(`\`report\` on ${most / 1e6} million events`, large.report / 1000, " s");
  row("From the command to the overview drawn, over that", large.overview / large.report, "×", 2);
  row("The same to the timeline drawn", large.timeline / large.report, "×", 2);
  row("The server's peak memory", large.server, " MB", 500);
  row("The page's peak memory", large.page, " MB", 300);
  for (const [key, what] of [
    ["key", "A zoom or pan in the page"],
    ["tile", "The server's part of one"],
  ]) {
    const costs = [small[key], large[key]];
    row(`${what}, at ${fewest / 1e6} million events`, small[key], " ms");
    row(`At ${most / 1e6} million`, large[key], " ms");
    row("The greater over the less", Math.max(...costs) / Math.min(...costs), "×", 2);
  }
  const of = (key, share) => quantile(column(frames, key), share);
  row("Scrolling 1,000 ranks: the most rows drawn, of 2,000", of("rows", 1), "", 100);
  row("Drawing a frame, 95th percentile", of("draw", 0.95), " ms", 16);
  row("From frame to frame, median", of("interval", 0.5), " ms", 17);
  row("From frame to frame, 95th percentile", of("interval", 0.95), " ms");
}

async function main() {
  const driver = await import("../../viewer/test/browser.js");
  const browser = await driver.launch();
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "ergscope-bench-"));
  try {
    const fewest = Math.min(1e6, most / 10);
    const small = await measureRun(driver, browser, record(folder, fewest));
    const large = await measureRun(driver, browser, record(folder, most));
    const scrolling = ({ page }) => page.evaluate(scroll);
    const frames = await viewing(driver, browser, writeRanks(folder), "timeline", scrolling);
    printTable(fewest, small, large, frames);
  } finally {
    await browser.close();
    fs.rmSync(folder, { recursive: true });
  }
}

main();
