// Where the lanes lie, and which of them a scrolled window shows.

import { type Lane, firstFrom } from "../data/source";
import { visible } from "../names";
import { textWidth } from "../paint/painter";

const MAX_COLUMN = 190;
const MEASURED_LANES = 4096;
const [LOWEST_ROW, HIGHEST_ROW] = [14, 36];

/** A row of the run, at its distance from the top of all lanes. */
export interface PlacedRow {
  row: number;
  lane: number;
  y: number;
}

export interface Arrangement {
  /** Whether a lane paints its rows over each other. */
  flat: boolean;
  hidden: Set<number>;
}

const isSameProcess = (a: Lane, b: Lane) => a.process === b.process && a.host === b.host;

/** A process's streams come first, so that its kernels lie next to the power that they drew. */
function streamsFirst(lanes: Lane[]): number[] {
  let process = 0;
  const keys = lanes.map((lane, id) => {
    if (id > 0 && !isSameProcess(lanes[id - 1], lane)) process++;
    return 2 * process + Number(lane.kind === "thread");
  });
  return lanes.map((_, id) => id).sort((a, b) => keys[a] - keys[b]);
}

export class Layout {
  readonly flat: boolean;
  readonly rowHeight: number;
  readonly padding: number;
  /** The widths of the two columns of labels; 0 for one that would say nothing. */
  readonly processWidth: number;
  readonly labelWidth: number;
  /** The lanes from top to bottom, and each lane's place among them or -1. */
  private readonly order: number[];
  readonly places: Int32Array;
  private readonly tops: Float64Array;
  private readonly firstRows: number[];

  /** Rows are as tall as fits into `room`, within limits. */
  constructor(
    readonly lanes: Lane[],
    { flat, hidden }: Arrangement,
    room: number,
  ) {
    this.flat = flat;
    this.order = streamsFirst(lanes).filter((id) => !hidden.has(id));
    const shown = this.order.map((id) => lanes[id]);
    const linesOf = (lane: Lane) => (flat ? 1 : Math.max(1, lane.rows));
    const lines = shown.reduce((sum, lane) => sum + linesOf(lane), 0);
    this.padding = room > 28 * lines ? 4 : lines > shown.length ? 2 : 0.5;
    const fitting = Math.floor((room - 2 * this.padding * shown.length) / Math.max(1, lines));
    this.rowHeight = Math.max(LOWEST_ROW, Math.min(HIGHEST_ROW, fitting));
    this.places = new Int32Array(lanes.length).fill(-1);
    this.tops = new Float64Array(shown.length + 1);
    shown.forEach((lane, place) => {
      this.places[this.order[place]] = place;
      this.tops[place + 1] = this.tops[place] + linesOf(lane) * this.rowHeight + 2 * this.padding;
    });
    this.firstRows = lanes.map((lane) => lane.first_row);

    const width = (text: (lane: Lane) => string) => {
      const widths = shown.slice(-MEASURED_LANES).map((lane) => textWidth(visible(text(lane))));
      return Math.ceil(Math.min(MAX_COLUMN, Math.max(0, ...widths))) + 14;
    };
    const hasProcesses = lanes.some((lane) => !isSameProcess(lane, lanes[0]));
    const isThreadEach = this.order.every(
      (id) => this.startsProcess(id) && lanes[id].kind === "thread",
    );
    this.processWidth = hasProcesses ? width((lane) => lane.process) : 0;
    this.labelWidth = hasProcesses && isThreadEach ? 0 : width((lane) => lane.label);
  }

  get height(): number {
    return this.tops[this.order.length];
  }

  top(lane: number): number {
    return this.tops[Math.max(0, this.places[lane] ?? 0)];
  }

  bottom(lane: number): number {
    return this.tops[this.places[lane] + 1];
  }

  startsProcess(lane: number): boolean {
    const place = this.places[lane];
    return place === 0 || !isSameProcess(this.lanes[this.order[place - 1]], this.lanes[lane]);
  }

  /** How many lanes of the mean height a window holds. */
  lanesIn(height: number): number {
    return this.order.length * Math.min(1, height / (this.height || 1));
  }

  laneAt(y: number): number | undefined {
    return this.lanesBetween(y, y + 1).at(0);
  }

  place(row: number): PlacedRow {
    const lane = Math.max(0, firstFrom(this.firstRows, row + 1) - 1);
    return this.placeIn(lane, row - this.firstRows[lane]);
  }

  placeIn(lane: number, depth: number): PlacedRow {
    const y = this.top(lane) + this.padding + (this.flat ? 0 : depth * this.rowHeight);
    return { row: this.firstRows[lane] + depth, lane, y };
  }

  lanesBetween(top: number, bottom: number): number[] {
    const first = Math.max(0, firstFrom(this.tops, top + 0.01) - 1);
    return this.order.slice(first, firstFrom(this.tops, bottom));
  }

  rowsBetween(top: number, bottom: number): PlacedRow[] {
    const rowsOf = (lane: number) =>
      Array.from({ length: this.lanes[lane].rows }, (_, depth) => this.placeIn(lane, depth));
    const rows = this.lanesBetween(top, bottom).flatMap(rowsOf);
    return rows.filter(({ y }) => y + this.rowHeight > top && y < bottom);
  }
}
