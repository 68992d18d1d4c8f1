// The suites share one browser, so they are one program.
import { after, describe, test } from "node:test";

import { onPath } from "./browser.js";
import { gpuRun } from "./gpu.js";
import { manyRanks, mpiRun } from "./ranks.js";
import { FORMS, cleanUp } from "./support.js";
import { awkwardNames, missingReadings, pauses, stoppedServer } from "./small.js";

const lacksMpi = !process.env.CI && !onPath("mpicc.openmpi") && "Open MPI is not installed";

const suites = [
  ["a GPU run", gpuRun],
  ["an MPI run", mpiRun, lacksMpi],
  ["1,000 ranks without a sensor", manyRanks],
  ["names stay text", (_, form) => awkwardNames(form)],
  ["missing readings are never 0", (_, form) => missingReadings(form)],
];

describe("the viewer", { concurrency: 2 }, () => {
  for (const [name, run, skip] of suites) {
    // The steps of one suite share a page, and so take turns.
    for (const form of FORMS)
      test(`${name}, ${form}`, { skip, concurrency: 1 }, (t) => run(t, form));
  }
  test("a range leaves pauses out", pauses);
  test("a stopped server is reported", stoppedServer);
  after(cleanUp);
});
