// Sortable tables. What was not measured shows as a dash and sorts last, and a column in which
// nothing was measured is left out.

import type { Address } from "../address";
import type { Measured } from "../data/report";
import { type Child, button, div, el, fill } from "../dom";
import { NOT_MEASURED, count } from "../units";

const PAGE = 100;

export interface Column<Row> {
  key: string;
  label: string;
  help?: string;
  /** `name` takes the room that the others leave. */
  style?: "name" | "text" | "bars";
  value: (row: Row) => number | string | null;
  show?: (row: Row) => Child;
}

export function numeric<Row>(
  key: string,
  label: string,
  value: (row: Row) => Measured,
  spell: (value: Measured) => string,
  help?: string,
): Column<Row> {
  return { key, label, help, value, show: (row) => spell(value(row)) };
}

export interface Sorting {
  /** The column's key, with `-` before it for the largest first. */
  initial: string;
  address: Address;
  /** The setting of the address that holds it. */
  setting: string;
}

export class Table<Row> {
  readonly element = div("table");
  /** In the order shown. */
  rows: Row[] = [];
  onChange?: () => void;
  private readonly columns: Column<Row>[];

  /** Without `sorting`, the rows keep their order. */
  constructor(
    rows: Row[],
    columns: Column<Row>[],
    private readonly sorting?: Sorting,
    private limit = PAGE,
  ) {
    this.columns = columns.filter((column) => rows.some((row) => column.value(row) !== null));
    this.show(rows);
  }

  show(rows: Row[]): void {
    const order = this.order();
    const sorted = this.columns.find(({ key }) => key === order.replace(/^-/, ""));
    this.rows = sorted ? sort(rows, sorted, order.startsWith("-")) : rows;
    const cell = (column: Column<Row>, row: Row) => {
      const value = column.value(row);
      const lack = column.style === "bars" ? "" : NOT_MEASURED;
      const content = value === null ? lack : (column.show?.(row) ?? String(value));
      const title = value === null ? "Not measured" : "";
      return el("td", { className: column.style ?? "", ...(title && { title }) }, content);
    };
    const lines = this.rows
      .slice(0, this.limit)
      .map((row) => el("tr", {}, ...this.columns.map((column) => cell(column, row))));
    const head = el("thead", {}, el("tr", {}, ...this.columns.map((it) => this.heading(it, rows))));
    const more = button(`Show more of ${count(rows.length)}`, "", () => {
      this.limit *= 3;
      this.show(rows);
    });
    const table = el("table", {}, head, el("tbody", {}, ...lines));
    fill(this.element, table, rows.length > this.limit && more);
    this.onChange?.();
  }

  private order(): string {
    const { sorting } = this;
    return sorting ? sorting.address.text(sorting.setting) || sorting.initial : "";
  }

  private heading(column: Column<Row>, rows: Row[]): HTMLElement {
    const { key, label, help = "", style = "" } = column;
    const heading = el("th", { scope: "col", className: style, title: help }, label);
    const { sorting } = this;
    if (!sorting || !label) return heading;
    const order = this.order();
    heading.ariaSort = order === key ? "ascending" : order === `-${key}` ? "descending" : null;
    const isText = rows.some((row) => typeof column.value(row) === "string");
    const [first, second] = isText ? [key, `-${key}`] : [`-${key}`, key];
    const onClick = () => {
      sorting.address.set({ [sorting.setting]: order === first ? second : first });
      this.show(rows);
      this.element.querySelector<HTMLElement>("[aria-sort] button")?.focus();
    };
    fill(heading, button(label, help, onClick));
    return heading;
  }
}

function sort<Row>(rows: Row[], column: Column<Row>, isDescending: boolean): Row[] {
  const keyed = rows.map((row) => ({ row, value: column.value(row) }));
  keyed.sort(({ value: a }, { value: b }) => {
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    const rising = typeof a === "number" ? a - Number(b) : a.localeCompare(String(b));
    return isDescending ? -rising : rising;
  });
  return keyed.map(({ row }) => row);
}
