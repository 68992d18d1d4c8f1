// Numbers as the text report spells them: three significant digits and a fitting unit.

import type { Energy, Measured } from "./data/report";

export const NOT_MEASURED = "–";

export type Units = readonly (readonly [unit: string, size: number])[];

const prefixed = (unit: string, prefixes: string[], smallest: number): Units =>
  prefixes.map((prefix, place) => [prefix + unit, 10 ** (smallest + 3 * place)]);

export const SECONDS = prefixed("s", ["n", "µ", "m", ""], -9);
export const JOULES = prefixed("J", ["n", "µ", "m", "", "k", "M", "G"], -9);
export const WATTS = prefixed("W", ["m", "", "k", "M"], -3);
const BYTES = prefixed("B", ["", "k", "M", "G", "T"], 0);

export function fittingUnit(value: number, units: Units): Units[number] {
  const fitting = units.filter(([, size]) => (Math.abs(value) || 1) / size >= 0.9995);
  return fitting.at(-1) ?? units[0];
}

function threeDigits(value: number): string {
  const size = Math.abs(value);
  if (size === 0) return "0";
  if (size < 0.005) return value.toExponential(0);
  return size < 999.5 ? value.toFixed(size < 9.995 ? 2 : size < 99.95 ? 1 : 0) : count(value);
}

const spelling = (units: Units) => (value: Measured) => {
  if (value === null) return NOT_MEASURED;
  const [unit, size] = fittingUnit(value, units);
  return `${unit === "B" ? count(value) : threeDigits(value / size)} ${unit}`;
};

export const seconds = spelling(SECONDS);
export const joules = spelling(JOULES);
export const watts = spelling(WATTS);
export const bytes = spelling(BYTES);
export const nanoseconds = (value: number) => seconds(value / 1e9);

export function count(value: Measured): string {
  return value === null ? NOT_MEASURED : Math.round(value).toLocaleString("en-US");
}

export function counted(value: number, noun: string): string {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

export function percent(share: Measured): string {
  if (share === null || !Number.isFinite(share)) return NOT_MEASURED;
  if (share === 0) return "0%";
  if (share < 0.0005) return "<0.1%";
  return `${(100 * share).toFixed(share < 0.9995 ? 1 : 0)}%`;
}

/** Joules, marked with `~` if they are only a share of the draw. */
export function energy({
  energy_j,
  energy_method,
}: Pick<Energy, "energy_j" | "energy_method">): string {
  const isShare = energy_method === "shared" || energy_method === "estimated";
  return (isShare ? "~" : "") + joules(energy_j);
}

/** The wider side of the interval, rounded up so that it claims no more than is known. */
export function margin({
  energy_j: value,
  energy_low_j: low,
  energy_high_j: high,
}: Energy): string {
  if (value === null || low === null || high === null) return "";
  const tenths = Math.max(
    1,
    Math.ceil((1000 * Math.max(high - value, value - low)) / value - 1e-6),
  );
  if (!(value > 0 && tenths < 1000)) return `≤${joules(high)}`;
  return `±${tenths < 100 ? (tenths / 10).toFixed(1) : Math.ceil(tenths / 10)}%`;
}

/** A moment of the run, with the digits that tell apart moments `resolutionNs` from each other. */
export function moment(ns: number, resolutionNs: number): string {
  const digits = Math.min(9, Math.max(0, 9 - Math.floor(Math.log10(Math.max(1, resolutionNs)))));
  return `${(ns / 1e9).toFixed(digits)} s`;
}
