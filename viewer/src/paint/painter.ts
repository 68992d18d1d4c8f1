// What a chart draws on. One drawing serves the screen and the saved SVG.

import type { Theme } from "./palette";

export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

export interface Pen {
  colour: string;
  width?: number;
  opacity?: number;
  dashed?: boolean;
}

export interface Lettering {
  colour: string;
  align?: "start" | "middle" | "end";
  /** Turned to read from bottom to top. */
  upright?: boolean;
}

/** Four bytes a pixel: red, green, blue and opacity. */
export type Pixels = Uint8ClampedArray<ArrayBuffer>;

/** Points are flat lists: x, y, x, y, … */
export interface Painter {
  readonly theme: Theme;
  rect(box: Box, colour: string, opacity?: number): void;
  line(points: number[], pen: Pen): void;
  polygon(points: number[], colour: string, opacity?: number): void;
  /** `y` is the middle of the letters. */
  text(text: string, x: number, y: number, lettering: Lettering): void;
  /** Columns one pixel wide. */
  strip(box: Box, rgba: Pixels): void;
  clipped(box: Box, draw: () => void): void;
}

/** These fonts share their widths, so a saved chart's labels fit on any machine. */
export const FONT_FAMILY = "Helvetica, Arial, 'Liberation Sans', sans-serif";
export const FONT_SIZE = 12;
export const FONT = `${FONT_SIZE}px ${FONT_FAMILY}`;
/** How far the baseline lies below the middle of the letters. */
export const BASELINE = 0.35 * FONT_SIZE;

export function context2d(canvas: HTMLCanvasElement): CanvasRenderingContext2D {
  const context = canvas.getContext("2d");
  if (!context) throw new Error("This browser cannot draw on a canvas.");
  return context;
}

const ruler = context2d(document.createElement("canvas"));
ruler.font = FONT;
const widths = new Map<string, number>();

function characterWidth(character: string): number {
  let width = widths.get(character);
  if (width === undefined) widths.set(character, (width = ruler.measureText(character).width));
  return width;
}

export function textWidth(text: string): number {
  let width = 0;
  for (const character of text) width += characterWidth(character);
  return width;
}

/** `text`, cut to `room` pixels; empty if too little of it would be left to read. */
export function fitted(text: string, room: number): string {
  let [width, length, fitting] = [0, 0, 0];
  for (const character of text) {
    width += characterWidth(character);
    if (width > room) return fitting < 3 ? "" : `${text.slice(0, fitting).replace(/…$/, "")}…`;
    length += character.length;
    if (width + characterWidth("…") <= room) fitting = length;
  }
  return text;
}

export function outline({ x, y, width, height }: Box): number[] {
  return [x, y, x + width, y, x + width, y + height, x, y + height, x, y];
}

export function contains(box: Box, x: number, y: number): boolean {
  return x >= box.x && x < box.x + box.width && y >= box.y && y < box.y + box.height;
}
