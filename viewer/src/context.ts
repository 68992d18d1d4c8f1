// What every view is given.

import type { Address } from "./address";
import type { Report } from "./data/report";
import type { Source } from "./data/source";
import type { Names } from "./names";
import type { Palette } from "./paint/palette";

export interface Context {
  source: Source;
  report: Report;
  names: Names;
  palette: Palette;
  address: Address;
  /** Aborted when the view is left. */
  signal: AbortSignal;
  fail: (error: unknown) => void;
}
