// The suites share one browser, so they are one program.
import { after, describe, test } from "node:test";

import { onPath } from "./browser.js";
import { gpuRun } from "./gpu.js";
import { manyRanks, mpiRun } from "./ranks.js";
import { FORMS, cleanUp } from "./support.js";
import { awkwardNames, missingReadings, stoppedServer } from "./tables.js";

const lacksMpi = !process.env.CI && !onPath("mpicc.openmpi") && "Open MPI is not installed";

describe("the viewer", () => {
  for (const form of FORMS) {
    test(`a GPU run, ${form}`, (t) => gpuRun(t, form));
    test(`an MPI run, ${form}`, { skip: lacksMpi }, (t) => mpiRun(t, form));
    test(`1,000 ranks without a sensor, ${form}`, (t) => manyRanks(t, form));
    test(`names stay text, ${form}`, () => awkwardNames(form));
    test(`missing readings are never 0, ${form}`, () => missingReadings(form));
  }
  test("a stopped server is reported", stoppedServer);
  after(cleanUp);
});
