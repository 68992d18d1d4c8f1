// Bytes from each rank to each.

import type { Mpi } from "../data/report";
import { roundStep } from "../paint/axis";
import type { Drawing, Spot } from "../paint/chart";
import { type Painter, outline } from "../paint/painter";
import { heat } from "../paint/palette";
import type { Tip } from "../tooltip";
import { bytes, count } from "../units";

const MAX_EXACT_RANKS = 128;
const [LEFT, TOP, RIGHT] = [50, 42, 92];
const MAX_SIDE = 460;
const KEY_STEPS = 32;
/** Where the heaviest pair has this many times the lightest one's bytes, colours go by ratio. */
const LOGARITHMIC_FROM = 100;

interface Cell {
  from: number;
  to: number;
  bytes: number;
  messages: number | null;
}

export interface Matrix {
  side: number;
  ranksPerBlock: number;
  cells: Cell[];
}

/** Single ranks if the report lists every pair and they can be told apart; else its blocks. */
export function matrixOf({ pairs, pair_count, matrix }: Mpi): Matrix {
  const ranks = matrix.bytes.length * matrix.ranks_per_block;
  if (pairs.length === pair_count && ranks <= MAX_EXACT_RANKS) {
    const cells = pairs.map((pair) => ({ ...pair, bytes: pair.bytes + pair.one_sided_bytes }));
    return { side: ranks, ranksPerBlock: 1, cells: cells.filter((cell) => cell.bytes > 0) };
  }
  const cells = matrix.bytes.flatMap((row, from) =>
    row.flatMap((bytes, to) => (bytes > 0 ? [{ from, to, bytes, messages: null }] : [])),
  );
  return { side: matrix.bytes.length, ranksPerBlock: matrix.ranks_per_block, cells };
}

export function drawMatrix(painter: Painter, room: number, matrix: Matrix): Drawing {
  const { theme } = painter;
  const { side, ranksPerBlock, cells } = matrix;
  const size = Math.max(1, Math.floor(Math.min(MAX_SIDE, room - LEFT - RIGHT) / side));
  const plot = { x: LEFT, y: TOP, width: size * side, height: size * side };
  const amounts = cells.map((cell) => cell.bytes);
  const [least, most] = [Math.min(...amounts), Math.max(...amounts)];
  const isLogarithmic = most >= LOGARITHMIC_FROM * least;
  const share = (amount: number) =>
    isLogarithmic ? Math.log(amount / least) / Math.log(most / least) : amount / most;
  const amountAt = (part: number) => (isLogarithmic ? least * (most / least) ** part : most * part);
  const ranks = (block: number) =>
    ranksPerBlock === 1
      ? `rank ${block}`
      : `ranks ${block * ranksPerBlock}–${(block + 1) * ranksPerBlock - 1}`;

  painter.rect(plot, theme.band);
  const spots = cells.map((cell): Spot => {
    const box = { x: LEFT + size * cell.to, y: TOP + size * cell.from, width: size, height: size };
    const inner = size - (size > 6 ? 1 : 0);
    painter.rect({ ...box, width: inner, height: inner }, heat(share(cell.bytes), theme));
    const facts: Tip["facts"] = [["Bytes", bytes(cell.bytes)]];
    if (cell.messages !== null) facts.push(["Messages", count(cell.messages)]);
    return {
      ...box,
      tip: () => ({ title: `From ${ranks(cell.from)} to ${ranks(cell.to)}`, facts }),
    };
  });
  painter.line(outline({ ...plot, x: LEFT - 0.5, y: TOP - 0.5 }), { colour: theme.grid });

  const colour = theme.faint;
  for (let block = 0; block < side; block += roundStep(Math.max(1, 36 / size))) {
    const [label, at] = [String(block * ranksPerBlock), size * (block + 0.5)];
    painter.text(label, LEFT + at, TOP - 11, { colour, align: "middle" });
    painter.text(label, LEFT - 7, TOP + at, { colour, align: "end" });
  }
  const title = { colour: theme.ink, align: "middle" } as const;
  painter.text("Receiving rank", LEFT + plot.width / 2, 9, title);
  painter.text("Sending rank", 10, TOP + plot.height / 2, { ...title, upright: true });

  const [keyX, keyY] = [LEFT + plot.width + 18, (part: number) => TOP + plot.height * (1 - part)];
  for (let step = 1; step <= KEY_STEPS; step++) {
    const height = plot.height / KEY_STEPS + (step > 1 ? 0.5 : 0);
    const box = { x: keyX, y: keyY(step / KEY_STEPS), width: 12, height };
    painter.rect(box, heat((step - 0.5) / KEY_STEPS, theme));
  }
  for (const part of [0, 0.25, 0.5, 0.75, 1]) {
    painter.text(bytes(amountAt(part)), keyX + 18, keyY(part), { colour });
  }
  return { width: LEFT + plot.width + RIGHT, height: TOP + plot.height + 10, spots };
}
