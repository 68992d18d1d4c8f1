// Every view of the PyTorch example, against `report --json`.
import assert from "node:assert/strict";

import { ready } from "./browser.js";
import { assertShows, card, drag, openAddress, openTab, reportOf } from "./support.js";
import { repository, savedSvg, settings, tableIn, textOf, viewing } from "./support.js";

const RUN = repository("examples/h100-training.erg");

async function overview(page, report) {
  const [wall, energy] = await page.locator(".tile .value").allTextContents();
  assertShows(wall, report.run.wall_s, "s");
  assertShows(energy, report.energy.total_j, "J");
  const [domain] = await tableIn(card(page, "Energy by domain"));
  assertShows(domain.Energy, report.energy.domains[0].joules, "J");
  const [kernel] = await tableIn(card(page, "Top kernels"));
  assert.equal(kernel.whole, report.gpu.kernels[0].name);
  const { energy_j: mid, energy_low_j: low, energy_high_j: high } = report.gpu.kernels[0];
  assert.equal(kernel.Margin, `±${Math.ceil((100 * Math.max(high - mid, mid - low)) / mid)}%A`);
  const [region] = await tableIn(card(page, "Top regions"));
  assert.equal(region.Energy, undefined, "a GPU's sensor says nothing of the host's calls");

  const warnings = report.trust.warnings.map(({ code }) => code);
  assert.deepEqual(await page.locator(".warnings .badge").allTextContents(), warnings);
  const titles = report.findings.map(({ title }) => title.replaceAll("`", ""));
  assert.deepEqual(await page.locator(".findings h3").allTextContents(), titles);
  const { time_s, energy_j, share, look } = report.findings[0];
  assert.equal(await textOf(page, ".findings .detail"), `${(100 * share).toFixed(1)}%`);
  assertShows(await textOf(page, ".findings .seconds"), time_s, "s");
  assertShows(await textOf(page, ".findings .joules"), energy_j, "J");
  await page.locator(".findings a").first().click();
  assertShows(await textOf(page, ".readout .seconds"), look.end_s - look.start_s, "s");
}

async function zoomAndDrag(page, report) {
  await page.keyboard.press("Escape");
  await page.keyboard.press("0");
  await page.keyboard.press("r");
  await settings(page, ({ from, range }) => !from && range?.startsWith("0,"));
  await ready(page, "timeline");
  assertShows(await textOf(page, ".readout .joules"), report.energy.total_j, "J");

  const whole = await page.locator("canvas").evaluate((canvas) => canvas.toDataURL());
  await page.keyboard.press("w");
  await page.keyboard.press("d");
  const { from, to } = await settings(page, (it) => it.from > 0.26e9 * report.run.wall_s);
  assert.ok(Math.abs(to - from - 0.5e9 * report.run.wall_s) < 1e3);
  await ready(page, "timeline");
  assert.notEqual(await page.locator("canvas").evaluate((canvas) => canvas.toDataURL()), whole);

  await page.keyboard.press("Escape");
  await drag(page, 0.5, 0.9);
  const isDragged = ([start, end]) => start > +from && end - start > 0.4 * (to - from);
  const { range } = await settings(page, (it) => it.range && isDragged(it.range.split(",")));
  const [since, until] = range.split(",").map((ns) => (ns / 1e9).toFixed(9));
  const part = await reportOf(RUN, "--since", since, "--until", until);
  await openAddress(page, await page.evaluate(() => location.hash));
  assertShows(await textOf(page, ".readout .seconds"), part.run.measured_s, "s");
  assertShows(await textOf(page, ".readout .joules"), part.energy.total_j, "J");
}

async function search(page, report) {
  const copy = report.regions.find(({ name }) => name === "device_to_host");
  assert.equal(copy.visits, 1);
  await page.keyboard.press("Escape");
  await page.keyboard.press("/");
  await page.keyboard.insertText("DEVICE_to_host");
  assert.equal(await textOf(page, ".found"), "1 name");
  await page.keyboard.press("Enter");
  const { from, to } = await settings(page, (it) => it.row);
  assert.ok(to - from < 1e5);
  await ready(page, "timeline");
  assertShows(await textOf(page, ".readout .seconds"), copy.inclusive_s, "s");
  assert.match(
    await textOf(page, ".readout .joules"),
    /^~/,
    "it is shorter than the sensor's period",
  );

  const svg = await savedSvg(page, page);
  for (const text of ["device_to_host", "Power (W)"]) assert.ok(svg.texts.includes(text), text);
  assert.ok(svg.arrowHeads > 0, "the copy has an arrow from its call");
}

async function hiding(page) {
  const streams = async () =>
    (await savedSvg(page, page)).texts.filter((it) => /stream \d/.test(it));
  await openAddress(page, "#timeline?from=12000000000&to=13000000000");
  assert.equal((await streams()).length, 3);
  await page.getByRole("button", { name: "Hide idle" }).click();
  await settings(page, ({ hide }) => hide);
  assert.deepEqual(await streams(), ["gpu-0 stream 7"]);
}

async function flame(page, report) {
  await openTab(page, "Flame graph");
  const root = () => textOf(page, ".chart text");
  const sum = (rows) => rows.reduce((total, row) => total + row.exclusive_s, 0);
  assertShows(await root(), sum(report.tree.filter(({ kind }) => kind === "gpu_api")), "s");
  await page.getByRole("button", { name: "Joules" }).click();
  assertShows(await root(), report.energy.total_j, "J");

  await page.locator(".chart").focus();
  for (const key of ["ArrowDown", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  const { at } = await settings(page, (it) => it.at && it.by === "joules");
  const most = Math.max(...report.tree.map((path) => path.energy_j));
  assert.equal(report.tree[at].energy_j, most);
  assertShows((await page.locator(".chart text").allTextContents())[1].split(": ")[1], most, "J");
}

async function kernels(page, report) {
  await page.keyboard.press("t");
  assert.equal(await page.locator("html").getAttribute("data-theme"), "dark");
  await page.keyboard.press("5");
  await ready(page, "kernels");
  const table = card(page, "Kernels");
  await table.getByRole("button", { name: "Energy", exact: true }).click();
  const expected = report.regions.filter(({ kind }) => kind === "kernel" || kind === "copy");
  expected.sort((a, b) => b.energy_j - a.energy_j);
  const rows = await tableIn(table);
  assert.deepEqual(
    rows.map((row) => row.whole),
    expected.map((row) => row.name),
  );
  for (const [place, row] of rows.entries()) {
    assert.equal(Number(row.Calls.replaceAll(",", "")), expected[place].visits);
    assertShows(row["GPU time"], expected[place].inclusive_s, "s");
    assertShows(row.Energy, expected[place].energy_j, "J");
  }

  const { bar, whisker } = await table
    .locator(".bar")
    .first()
    .evaluate(({ children }) => {
      const { x, width } = children[1].getBBox();
      return { bar: children[0].getBBox().width, whisker: [x - 0.5, x + width - 0.5] };
    });
  const { energy_j, energy_low_j, energy_high_j } = expected[0];
  for (const [end, joules] of [energy_low_j, energy_high_j].entries()) {
    assert.ok(Math.abs(whisker[end] / bar - joules / energy_j) < 0.01);
  }
  const svg = await savedSvg(page, table);
  assert.equal(svg.paper, "#ffffff");
  assert.equal(svg.texts[0], rows[0]["Kernel or copy"]);
}

export async function gpuRun(t, form) {
  const report = await reportOf(RUN);
  await viewing(form, [RUN], async (page) => {
    await t.test("the overview has the report's figures", () => overview(page, report));
    await t.test("a dragged range has the joules of --since", () => zoomAndDrag(page, report));
    await t.test("search zooms to a visit", () => search(page, report));
    await t.test("idle lanes can be hidden", () => hiding(page));
    await t.test("the flame graph switches to joules", () => flame(page, report));
    await t.test("kernels sort, with error bars", () => kernels(page, report));
  });
}
