// Paints SVG with plain shapes and real text, which drawing programs can edit.

import { button, el, svg } from "../dom";
import { BASELINE, type Box, FONT_FAMILY, FONT_SIZE, type Lettering } from "./painter";
import type { Painter, Pen, Pixels } from "./painter";
import { LIGHT, type Theme } from "./palette";

let clips = 0;

const listed = (points: number[]) => points.map((value) => +value.toFixed(2)).join(" ");
const faded = (opacity: number): Record<string, number> => (opacity < 1 ? { opacity } : {});

export class SvgPainter implements Painter {
  private readonly root = svg("svg", { "font-family": FONT_FAMILY, "font-size": FONT_SIZE });
  private parent = this.root;

  constructor(readonly theme: Theme) {}

  /** The drawing, on the theme's paper. */
  finish(width: number, height: number): SVGElement {
    const size = { width, height, viewBox: `0 0 ${width} ${height}` };
    for (const [name, value] of Object.entries(size)) this.root.setAttribute(name, String(value));
    this.root.prepend(svg("rect", { width, height, fill: this.theme.paper }));
    return this.root;
  }

  rect({ x, y, width, height }: Box, fill: string, opacity = 1): void {
    this.parent.append(svg("rect", { x, y, width, height, fill, ...faded(opacity) }));
  }

  line(points: number[], { colour, width = 1, opacity = 1, dashed }: Pen): void {
    const stroke = { stroke: colour, "stroke-width": width, "stroke-linejoin": "round" };
    const line = svg("polyline", { points: listed(points), fill: "none", ...stroke });
    if (dashed) line.setAttribute("stroke-dasharray", "4 3");
    if (opacity < 1) line.setAttribute("opacity", String(opacity));
    this.parent.append(line);
  }

  polygon(points: number[], fill: string, opacity = 1): void {
    this.parent.append(svg("polygon", { points: listed(points), fill, ...faded(opacity) }));
  }

  text(text: string, x: number, y: number, { colour, align, upright }: Lettering): void {
    if (!text) return;
    const label = svg("text", { x, y: y + BASELINE, fill: colour });
    if (align) label.setAttribute("text-anchor", align);
    if (upright) label.setAttribute("transform", `rotate(-90 ${x} ${y})`);
    label.textContent = text;
    this.parent.append(label);
  }

  strip(box: Box, rgba: Pixels): void {
    const pixels = new Uint32Array(rgba.buffer);
    // Without this, readers draw a pale seam between neighbouring columns.
    this.within(svg("g", { "shape-rendering": "crispEdges" }), () => {
      for (let first = 0, end = 1; first < box.width; first = end++) {
        while (pixels[end] === pixels[first]) end++;
        const [red, green, blue, alpha] = rgba.subarray(4 * first, 4 * first + 4);
        const run = { ...box, x: box.x + first, width: end - first };
        if (alpha > 0) this.rect(run, `rgb(${red},${green},${blue})`, alpha / 255);
      }
    });
  }

  clipped({ x, y, width, height }: Box, draw: () => void): void {
    const clip = svg("clipPath", { id: `clip${++clips}` });
    clip.append(svg("rect", { x, y, width, height }));
    this.parent.append(clip);
    this.within(svg("g", { "clip-path": `url(#${clip.id})` }), draw);
  }

  private within(group: SVGElement, draw: () => void): void {
    const outer = this.parent;
    this.parent = outer.appendChild(group);
    draw();
    this.parent = outer;
  }
}

/** Saves what `draw` paints, always in the light theme, since papers are white. */
export function saveButton(name: string, draw: (painter: SvgPainter) => SVGElement) {
  return button("Save SVG", "Save this chart as an SVG file", () => {
    const text = new XMLSerializer().serializeToString(draw(new SvgPainter(LIGHT)));
    const href = URL.createObjectURL(new Blob([text], { type: "image/svg+xml" }));
    el("a", { href, download: `${name}.svg` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
}
