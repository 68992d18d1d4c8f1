// Opens a run as a user would, served or as one file, and reads what the page shows.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { promisify } from "node:util";

import { PATIENCE_MS, launch, ready, serve } from "./browser.js";

export const repository = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

const ERGSCOPE = process.env.ERGSCOPE ?? repository("target/debug/ergscope");
const execute = promisify(execFile);
export const FORMS = ["served", "file"];

const scratch = mkdtempSync(join(tmpdir(), "ergscope-viewer-"));
let browser;

export async function cleanUp() {
  await (await browser)?.close();
  rmSync(scratch, { recursive: true });
}

const freshPath = (name) => join(mkdtempSync(join(scratch, "file-")), name);

export function write(name, lines) {
  const file = freshPath(name);
  writeFileSync(file, `${lines.join("\n")}\n`);
  return file;
}

async function ergscope(...args) {
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("ERGSCOPE"));
  // Open MPI's jobs race to make and remove the folder that they share in TMPDIR.
  const env = { ...Object.fromEntries(inherited), XDG_CACHE_HOME: scratch, TMPDIR: scratch };
  const limits = { maxBuffer: 1 << 28, timeout: PATIENCE_MS };
  return (await execute(ERGSCOPE, args, { env, ...limits })).stdout;
}

const reports = new Map();

/** `report --json`, made once for both forms. */
export function reportOf(...args) {
  const key = args.join();
  if (!reports.has(key)) reports.set(key, ergscope("report", "--json", ...args).then(JSON.parse));
  return reports.get(key);
}

/** Compiles a C file of this folder, and measures it without sensors. */
export async function record(file, compiler, launcher = []) {
  const [program, run] = [freshPath("program"), freshPath("run.erg")];
  const flags = (await ergscope("config", "--cflags", "--libs")).trim().split(/\s+/);
  await execute(compiler, ["-g", "-o", program, repository(`viewer/test/${file}`), ...flags]);
  const sensors = mkdtempSync(join(scratch, "sys-"));
  await ergscope("run", "--sysfs", sensors, "-o", run, "--", ...launcher, program);
  return run;
}

async function publish(form, args) {
  if (form === "served") return serve(ERGSCOPE, args);
  const file = freshPath("run.html");
  await ergscope("view", ...args, "-o", file);
  return { url: pathToFileURL(file).href, stop() {} };
}

/** Runs `use` on the page, which must raise no error and ask for nothing but its own data. */
export async function viewing(form, args, use) {
  const { url, stop } = await publish(form, args);
  try {
    const page = await (await (browser ??= launch())).newPage();
    page.setDefaultTimeout(PATIENCE_MS);
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (line) => line.type() === "error" && faults.push(line.text()));
    page.on("request", (request) => {
      const asked = request.url().split("#")[0];
      const isOwn = form === "served" ? asked.startsWith(url) : asked === url;
      if (!isOwn && !asked.startsWith("blob:")) faults.push(`asked for ${asked}`);
    });
    await page.goto(url);
    await ready(page, "overview");
    await use(page, stop);
    assert.deepEqual(faults, []);
    await page.context().close();
  } finally {
    await stop();
  }
}

export async function openTab(page, label) {
  await page.locator("nav a", { hasText: label }).click();
  await ready(page, label.split(" ")[0].toLowerCase());
}

/** Loads the page afresh at `hash`, as someone who was sent the address. */
export async function openAddress(page, hash) {
  await page.evaluate((it) => history.pushState(null, "", it), hash);
  await page.reload();
  await ready(page, hash.match(/\w+/)[0]);
}

/** Waits until the address's settings pass `accept`, and returns them. */
export async function settings(page, accept) {
  for (const deadline = Date.now() + PATIENCE_MS; ; await page.waitForTimeout(20)) {
    const hash = await page.evaluate(() => location.hash);
    const found = Object.fromEntries(new URLSearchParams(hash.replace(/^[^?]*/, "")));
    if (accept(found)) return found;
    assert.ok(Date.now() < deadline, `the address stays at ${hash}`);
  }
}

export const card = (page, title) => page.locator(`section[aria-label="${title}"]`);

/** A table's rows by their headings; `whole` is the whole name. */
export function tableIn(locator) {
  const read = (table) => {
    const headings = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
    return [...table.tBodies[0].rows].map((row) => ({
      ...Object.fromEntries(headings.map((key, i) => [key, row.cells[i].textContent])),
      whole: row.querySelector(".name [title]")?.title,
    }));
  };
  return locator.locator("table").first().evaluate(read);
}

const PREFIXES = { n: 1e-9, µ: 1e-6, m: 1e-3, "": 1, k: 1e3, M: 1e6, G: 1e9 };

/** Checks a shown quantity such as `4.51 kJ` to its three digits. */
export function assertShows(text, expected, unit) {
  const parts = text.match(new RegExp(`([\\d.,]+) ([nµmkMG]?)${unit}`));
  assert.ok(parts, `"${text}" holds no figure in ${unit}`);
  const shown = Number(parts[1].replaceAll(",", "")) * PREFIXES[parts[2]];
  assert.ok(Math.abs(shown - expected) <= 0.0051 * expected, `"${text}" is not ${expected}`);
}

/** Saves the chart in `locator`, and reads the file back with an XML parser. */
export async function savedSvg(page, locator) {
  const button = locator.locator("button", { hasText: "Save SVG" });
  const [download] = await Promise.all([page.waitForEvent("download"), button.click()]);
  const read = (text) => {
    const root = new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
    const all = (tag) => [...root.querySelectorAll(tag)];
    return {
      isValid: root instanceof SVGSVGElement && all("parsererror, script").length === 0,
      paper: all("rect")[0]?.getAttribute("fill"),
      texts: all("text").map((it) => it.textContent),
      arrowHeads: all("polygon").filter((it) => it.points.length === 3).length,
      curves: all("polyline[stroke-width='1.5']").map((it) => it.getAttribute("points")),
    };
  };
  const svg = await page.evaluate(read, readFileSync(await download.path(), "utf8"));
  assert.ok(svg.isValid);
  return svg;
}

/** Drags across the canvas between two shares of its width. */
export async function drag(page, from, to) {
  const { x, y, width } = await page.locator("canvas").boundingBox();
  await page.mouse.move(x + from * width, y + 20);
  await page.mouse.down();
  await page.mouse.move(x + to * width, y + 20, { steps: 2 });
  await page.mouse.up();
}

export const textOf = (page, selector) => page.locator(selector).first().textContent();
