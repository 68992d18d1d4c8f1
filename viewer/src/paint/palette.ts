// Colours. Leading names take Paul Tol's "light" scheme and curves take Okabe and Ito's, which
// stay distinct with the common kinds of colour blindness.

import type { Report } from "../data/report";

export interface Theme {
  paper: string;
  band: string;
  grid: string;
  faint: string;
  ink: string;
  /** Parts an arrow from the visits under it, if its ink alone does not. */
  halo: string | null;
  time: string;
  energy: string;
  curves: string[];
}

export const LIGHT: Theme = {
  paper: "#ffffff",
  band: "#f6f7f9",
  grid: "#e2e5ea",
  faint: "#5d6673",
  ink: "#1a1f27",
  halo: null,
  time: "#0072b2",
  energy: "#d55e00",
  curves: ["#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f7f7f", "#332288"],
};

const DARK: Theme = {
  paper: "#171b21",
  band: "#1d222a",
  grid: "#303743",
  faint: "#9aa5b3",
  ink: "#e6eaf0",
  halo: "#171b21",
  time: "#56b4e9",
  energy: "#f0913d",
  curves: ["#f0913d", "#56b4e9", "#2fc79b", "#dd8fbb", "#f0e442", "#3d85d1", "#aaaaaa", "#a59bf0"],
};

export function currentTheme(): Theme {
  return document.documentElement.dataset.theme === "dark" ? DARK : LIGHT;
}

/** Text on a name's colour, which is light in both themes. */
export const LABEL_INK = "#14181e";
export const NEUTRAL = "#cfd3d9";

const LEADING = ["#77aadd", "#44bb99", "#eedd88", "#ffaabb", "#99ddff", "#bbcc33", "#aaaa00"];
/** Greyish, so that none is mistaken for a colour of the legend. */
const PALE = ["#b0bcd9", "#b7c7a2", "#d1c8a3", "#d2b4be", "#a6c7cc"];
const MPI = "#ee8866";
const BY_KIND = new Map([
  ["mpi", { colour: MPI, legend: "MPI calls" }],
  ["gpu_api", { colour: "#b4b9c2", legend: "GPU runtime calls" }],
  ["mark", { colour: "#aa4499", legend: "marks" }],
]);

/** Gives a name the same colour in every chart: a strong one if it leads in time. */
export class Palette {
  /** The colours that stand for one thing, with its name. */
  readonly legend: [name: string, colour: string][];
  private readonly leading = new Map<string, string>();

  constructor(report: Report) {
    const own = report.regions.filter((row) => !BY_KIND.has(row.kind));
    const mpi = report.regions.filter(({ kind }) => kind === "mpi");
    // Where MPI's calls are all there is, one colour for them would tell nothing apart.
    const rows = (own.length > 0 ? own : mpi).sort((a, b) => b.exclusive_s - a.exclusive_s);
    const colours = mpi.length > 0 ? LEADING : [...LEADING.slice(0, 2), MPI, ...LEADING.slice(2)];
    rows.slice(0, colours.length).forEach((row, place) => {
      this.leading.set(row.name, colours[place]);
    });
    const kinds = new Set(report.regions.map(({ kind }) => kind));
    if (report.marks.length > 0) kinds.add("mark");
    this.legend = [...this.leading];
    for (const [kind, { legend, colour }] of BY_KIND) {
      const isRest = kind === "mpi" && own.length === 0;
      if (kinds.has(kind)) this.legend.push([isRest ? `other ${legend}` : legend, colour]);
    }
  }

  colour(name: string, kind: string): string {
    const own = this.leading.get(name) ?? BY_KIND.get(kind)?.colour;
    if (own) return own;
    let hash = 0;
    for (let i = 0; i < name.length; i++) hash = (31 * hash + name.charCodeAt(i)) >>> 0;
    return PALE[hash % PALE.length];
  }
}

const VIRIDIS = ["#fde725", "#5ec962", "#21918c", "#3b528b", "#440154"];

export function channels(colour: string): number[] {
  return [1, 3, 5].map((at) => Number.parseInt(colour.slice(at, at + 2), 16));
}

/** The colour of a `share` from 0 to 1; more stands out more from the theme's paper. */
export function heat(share: number, theme: Theme): string {
  const at = (theme === LIGHT ? share : 1 - share) * (VIRIDIS.length - 1);
  const stop = Math.min(Math.floor(at), VIRIDIS.length - 2);
  const [low, high] = [channels(VIRIDIS[stop]), channels(VIRIDIS[stop + 1])];
  const mixed = low.map((value, i) => Math.round(value + (at - stop) * (high[i] - value)));
  return `rgb(${mixed.join()})`;
}
