// A real MPI job, and a table of a thousand ranks.
import assert from "node:assert/strict";

import { ready } from "./browser.js";
import { assertShows, card, openAddress, openTab, reportOf } from "./support.js";
import { record, savedSvg, settings, tableIn, textOf } from "./support.js";
import { viewing, write } from "./support.js";

const RANKS = 3;

let ring;

function recordRing() {
  const options = "--allow-run-as-root --oversubscribe --mca btl self,vader --mca pml ob1";
  return record("ring.c", "mpicc.openmpi", `mpirun.openmpi ${options} -n ${RANKS}`.split(" "));
}

async function matrix(page, { mpi, tree }) {
  await openTab(page, "Ranks");
  await card(page, "Bytes between ranks").locator(".chart svg").waitFor();
  await card(page, "Bytes between ranks").locator(".chart").focus();
  await page.keyboard.press("ArrowDown");
  const { from, to, bytes } = mpi.pairs[0];
  assert.equal(bytes, 1000 * RANKS);
  assert.equal(await textOf(page, ".tooltip-title"), `From rank ${from} to rank ${to}`);
  assertShows(await textOf(page, ".tooltip dd"), bytes, "B");

  await card(page, "Imbalance").locator(".chart").focus();
  await page.keyboard.press("ArrowDown");
  const name = await textOf(page, ".tooltip-title");
  const path = tree.find((row) => row.path.join(" › ") === name);
  const figures = await page.locator(".tooltip dd").allTextContents();
  for (const [place, key] of ["rank_min_s", "rank_avg_s", "rank_max_s"].entries()) {
    assertShows(figures[place], path[key], "s");
  }
  const [cause] = await tableIn(card(page, "Main causes of waiting"));
  assertShows(cause.Waiting, Math.max(...mpi.imbalances.map((row) => row.seconds)), "s");
}

async function arrows(page) {
  await openTab(page, "Timeline");
  const { arrowHeads, texts } = await savedSvg(page, page);
  assert.equal(arrowHeads, RANKS);
  assert.ok(!texts.includes("MPI calls"), "each call has its own colour, as there is nothing else");
  await page.getByRole("button", { name: "Arrows" }).click();
  assert.equal((await savedSvg(page, page)).arrowHeads, 0);
}

async function lines(page, { source }) {
  await openTab(page, "Source");
  await page.locator("input[type=search]").fill("ring.c");
  const [shown] = await tableIn(card(page, "Hot lines"));
  const line = source.lines.find(({ file }) => file?.endsWith("ring.c"));
  assert.deepEqual([shown.Line, Number(shown.Samples)], ["ring.c:7", line.samples]);
  assert.match(await textOf(page, "td code"), /volatile int turn/);
}

export async function mpiRun(t, form) {
  const run = await (ring ??= recordRing());
  const report = await reportOf(run);
  await viewing(form, [run], async (page) => {
    await t.test("the matrix and the imbalance are the report's", () => matrix(page, report));
    await t.test("each message has an arrow", () => arrows(page));
    await t.test("the hot line has its text", () => lines(page, report));
  });
}

async function noJoules(page) {
  assert.match(await page.locator(".tile", { hasText: "Energy" }).textContent(), /not measured/);
  assert.doesNotMatch(await textOf(page, "main"), /\d [nµmk]?[JW]/);
  await openTab(page, "Flame graph");
  assert.ok(await page.getByRole("button", { name: "Joules" }).isDisabled());
}

async function visibleRows(page) {
  await openAddress(page, "#timeline?rank=700");
  await settings(page, ({ lane }) => lane === "700");
  await ready(page, "timeline");
  const canvas = page.locator("canvas");
  const drawn = Number(await canvas.getAttribute("data-rows-drawn"));
  assert.ok(drawn > 20 && drawn < 100, `${drawn} rows were drawn`);

  const { width } = await canvas.boundingBox();
  await canvas.click({ position: { x: 0.5 * width, y: 12 } });
  await settings(page, ({ range }) => range === "0,1700000000");
  assert.equal(await textOf(page, ".readout .joules"), "energy not measured");

  await page.keyboard.press("End");
  await page.waitForFunction(() => {
    const { scrollTop, scrollHeight, clientHeight } = document.querySelector(".scroller");
    return scrollTop + clientHeight >= scrollHeight - 1;
  });
  const { texts } = await savedSvg(page, page);
  assert.ok(texts.includes("rank 999") && !texts.includes("rank 700"));
}

async function idleOutOfSight(page) {
  await openAddress(page, "#timeline?from=1990000000&to=1999000000");
  await page.getByRole("button", { name: "Hide idle" }).click();
  const { hide } = await settings(page, (it) => it.hide);
  assert.equal(hide, [...Array(991).keys()].join(), "these ranks had ended");
}

export async function manyRanks(t, form) {
  const rows = Array.from({ length: 1000 }, (_, rank) => `solve,0,${1e9 + 1e6 * rank},${rank}`);
  const table = write("ranks.csv", ["name,start_ns,end_ns,rank", ...rows]);
  await viewing(form, [table], async (page) => {
    await t.test("no joules are shown", () => noJoules(page));
    await t.test("only visible rows are drawn", () => visibleRows(page));
    await t.test("idle lanes are hidden wherever they lie", () => idleOutOfSight(page));
  });
}
