// Where the lanes lie, and which of them a scrolled window shows.

import { type Lane, firstFrom } from "../data/source";
import { visible } from "../names";
import { textWidth } from "../paint/painter";

const MAX_COLUMN = 190;
const MEASURED_LANES = 4096;

/** A row of the run, at its distance from the top of all lanes. */
export interface PlacedRow {
  row: number;
  lane: number;
  y: number;
}

export class Layout {
  readonly rowHeight: number;
  readonly padding: number;
  /** The widths of the two columns of labels; 0 for one that would say nothing. */
  readonly processWidth: number;
  readonly labelWidth: number;
  private readonly tops: Float64Array;
  private readonly firstRows: number[];

  /** A `flat` lane paints its rows over each other. */
  constructor(
    readonly lanes: Lane[],
    readonly flat: boolean,
  ) {
    const lines = lanes.reduce((sum, lane) => sum + this.lines(lane), 0);
    this.rowHeight = lines <= 10 ? 30 : lines <= 20 ? 22 : flat ? 13 : 17;
    this.padding = lines <= 20 ? 4 : flat ? 0.5 : 2;
    this.tops = new Float64Array(lanes.length + 1);
    lanes.forEach((lane, id) => {
      this.tops[id + 1] = this.tops[id] + this.lines(lane) * this.rowHeight + 2 * this.padding;
    });
    this.firstRows = lanes.map((lane) => lane.first_row);

    const processes = lanes.filter((_, id) => this.startsProcess(id)).length;
    const width = (text: (lane: Lane) => string) => {
      const widths = lanes.slice(-MEASURED_LANES).map((lane) => textWidth(visible(text(lane))));
      return Math.ceil(Math.min(MAX_COLUMN, Math.max(0, ...widths))) + 14;
    };
    const isThreadEach = processes === lanes.length && lanes.every((it) => it.kind === "thread");
    this.processWidth = processes > 1 ? width((lane) => lane.process) : 0;
    this.labelWidth = processes > 1 && isThreadEach ? 0 : width((lane) => lane.label);
  }

  get height(): number {
    return this.top(this.lanes.length);
  }

  top(lane: number): number {
    return this.tops[lane];
  }

  startsProcess(id: number): boolean {
    const [before, lane] = [this.lanes[id - 1], this.lanes[id]];
    return id === 0 || before.process !== lane.process || before.host !== lane.host;
  }

  laneAt(y: number): number {
    return Math.max(0, Math.min(this.lanes.length, firstFrom(this.tops, y + 0.01)) - 1);
  }

  place(row: number): PlacedRow {
    const lane = Math.max(0, firstFrom(this.firstRows, row + 1) - 1);
    return this.placeIn(lane, row - this.firstRows[lane]);
  }

  placeIn(lane: number, depth: number): PlacedRow {
    const y = this.tops[lane] + this.padding + (this.flat ? 0 : depth * this.rowHeight);
    return { row: this.firstRows[lane] + depth, lane, y };
  }

  lanesBetween(top: number, bottom: number): number[] {
    const ids = [];
    for (let id = this.laneAt(top); id < this.lanes.length && this.tops[id] < bottom; id++) {
      ids.push(id);
    }
    return ids;
  }

  rowsBetween(top: number, bottom: number): PlacedRow[] {
    const isInside = ({ y }: PlacedRow) => y + this.rowHeight > top && y < bottom;
    return this.lanesBetween(top, bottom).flatMap((lane) =>
      Array.from({ length: this.lanes[lane].rows }, (_, depth) => this.placeIn(lane, depth)).filter(
        isInside,
      ),
    );
  }

  private lines(lane: Lane): number {
    return this.flat ? 1 : Math.max(1, lane.rows);
  }
}
