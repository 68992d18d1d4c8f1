// Small runs whose names and figures are known.
import assert from "node:assert/strict";

import { ready } from "./browser.js";
import { assertShows, card, openAddress, openTab, savedSvg, settings } from "./support.js";
import { record, reportOf, tableIn, textOf, viewing, write } from "./support.js";

/** Each name, and how it must read. */
const NAMES = [
  ["</script><script>alert(1)</script>"],
  ["<img src=x onerror=alert(1)>"],
  ["=1+1"],
  ["<!-- &amp; ]]> #a?b=c"],
  ["__proto__"],
  ["\x1b[31mred\u202e", "\\x1b[31mred\\u{202e}"],
].map(([name, shown = name]) => ({ name, shown }));

export async function awkwardNames(form) {
  const rows = NAMES.map(({ name }, place) => `${name},${1e9 * place},${1e9 * (place + 1)}`);
  const expected = NAMES.map(({ shown }) => shown).sort();
  await viewing(form, [write("names.csv", ["name,start_ns,end_ns", ...rows])], async (page) => {
    const dialogs = [];
    page.on("dialog", (dialog) => dialogs.push(dialog.dismiss()));
    await openTab(page, "Regions");
    const regions = card(page, "Regions");
    assert.deepEqual((await tableIn(regions)).map((row) => row.Region).sort(), expected);
    assert.deepEqual((await savedSvg(page, regions)).texts.slice(0, NAMES.length).sort(), expected);
    assert.equal(await page.locator("#app :is(script, img)").count(), 0);

    await regions.getByRole("link", { name: NAMES[3].name }).click();
    await ready(page, "timeline");
    assert.equal(await page.locator("input[type=search]").inputValue(), NAMES[3].name);
    await page.keyboard.press("n");
    await settings(page, ({ range }) => range === "3000000000,4000000000");
    await page.locator("input[type=search]").fill("</script>");
    await page.keyboard.press("Shift+Enter");
    await settings(page, ({ range }) => range === "0,1000000000");
    assert.equal(await textOf(page, ".found"), NAMES[0].name);
    assert.ok((await savedSvg(page, page)).texts.includes(NAMES[5].shown));
    assert.equal(dialogs.length, 0);
  });
}

/** A region of 10 s, and a meter that shows 100 W rising by 1 W a second, but only for 5 s. */
function halfMetered() {
  const readings = Array.from({ length: 501 }, (_, tick) => {
    const time = tick / 100;
    return `${1e7 * tick},${100 * time + (time * time) / 2}`;
  });
  const table = write("one.csv", ["name,start_ns,end_ns", "work,0,10000000000"]);
  return [table, "--sensor", write("meter.csv", ["time_ns,energy_j", ...readings])];
}

export async function missingReadings(form) {
  await viewing(form, halfMetered(), async (page) => {
    assert.match(await page.locator(".tile", { hasText: "Energy" }).textContent(), /at least/);
    const joulesOf = async (range) => {
      await page.evaluate((hash) => (location.hash = hash), `#timeline?range=${range}`);
      const [from] = range.split(",");
      await page.locator(".readout", { hasText: `from ${from / 1e9}.` }).waitFor();
      return textOf(page, ".readout .joules");
    };
    assert.equal(await joulesOf("1000000000,3000000000"), "204 J");
    assert.equal(await joulesOf("7000000000,8000000000"), "energy not measured");
    const partial = await joulesOf("4000000000,6000000000");
    assert.match(partial, /^at least/);
    assertShows(partial, 104.5, "J");

    await openAddress(page, "#timeline?from=6000000000&to=nonsense&power=0,99&row=7&lane=-3");
    const svg = await savedSvg(page, page);
    assert.deepEqual(svg.curves, []);
    assert.ok(svg.texts.includes("Power was not measured here"));
    await page.keyboard.press("0");
    await ready(page, "timeline");
    assert.equal((await savedSvg(page, page)).curves.length, 1);
  });
}

export async function pauses() {
  const run = await record("paused.c", "cc");
  const { measured_s, wall_s } = (await reportOf(run)).run;
  assert.ok(measured_s < wall_s - 0.09);
  await viewing("file", [run], async (page) => {
    await openTab(page, "Timeline");
    await page.keyboard.press("r");
    assertShows(await textOf(page, ".readout .seconds"), measured_s, "s");
    assertShows(await textOf(page, ".readout .detail span:nth-child(2)"), wall_s - measured_s, "s");
  });
}

export async function stoppedServer() {
  await viewing("served", halfMetered(), async (page, stop) => {
    await openTab(page, "Timeline");
    page.removeAllListeners("console");
    await stop();
    await page.keyboard.press("w");
    await page.getByRole("alert").getByText("Is `ergscope view` still running?").waitFor();
  });
}
