// Paints on a canvas, for the timeline, which is redrawn many times a second.

import { BASELINE, type Box, FONT, type Lettering, context2d } from "./painter";
import type { Painter, Pen, Pixels } from "./painter";
import type { Theme } from "./palette";

const scratch = context2d(document.createElement("canvas"));

export class CanvasPainter implements Painter {
  private readonly context: CanvasRenderingContext2D;

  constructor(
    canvas: HTMLCanvasElement,
    width: number,
    height: number,
    readonly theme: Theme,
  ) {
    const [across, down] = [width, height].map((size) => Math.round(size * devicePixelRatio));
    if (canvas.width !== across || canvas.height !== down) {
      Object.assign(canvas, { width: across, height: down });
    }
    canvas.style.width = `${width}px`;
    canvas.style.height = `${height}px`;
    this.context = context2d(canvas);
    this.context.setTransform(across / width, 0, 0, down / height, 0, 0);
    this.context.imageSmoothingEnabled = false;
    this.context.font = FONT;
    this.context.lineJoin = "bevel";
    this.rect({ x: 0, y: 0, width, height }, theme.paper);
  }

  rect({ x, y, width, height }: Box, colour: string, opacity = 1): void {
    this.use(colour, opacity);
    this.context.fillRect(x, y, width, height);
  }

  line(points: number[], { colour, width = 1, opacity = 1, dashed }: Pen): void {
    this.trace(points);
    Object.assign(this.context, { strokeStyle: colour, lineWidth: width, globalAlpha: opacity });
    this.context.setLineDash(dashed ? [4, 3] : []);
    this.context.stroke();
  }

  polygon(points: number[], colour: string, opacity = 1): void {
    this.trace(points);
    this.use(colour, opacity);
    this.context.fill();
  }

  text(text: string, x: number, y: number, { colour, align, upright }: Lettering): void {
    const { context } = this;
    if (!text) return;
    this.use(colour, 1);
    context.textAlign = align === "middle" ? "center" : (align ?? "start");
    if (!upright) {
      context.fillText(text, x, y + BASELINE);
      return;
    }
    context.save();
    context.translate(x, y);
    context.rotate(-Math.PI / 2);
    context.fillText(text, 0, BASELINE);
    context.restore();
  }

  strip({ x, y, width, height }: Box, rgba: Pixels): void {
    if (scratch.canvas.width !== width) Object.assign(scratch.canvas, { width, height: 1 });
    scratch.putImageData(new ImageData(rgba, width), 0, 0);
    this.context.globalAlpha = 1;
    this.context.drawImage(scratch.canvas, x, y, width, height);
  }

  clipped({ x, y, width, height }: Box, draw: () => void): void {
    this.context.save();
    this.context.beginPath();
    this.context.rect(x, y, width, height);
    this.context.clip();
    draw();
    this.context.restore();
  }

  private use(colour: string, opacity: number): void {
    this.context.fillStyle = colour;
    this.context.globalAlpha = opacity;
  }

  private trace(points: number[]): void {
    this.context.beginPath();
    for (let i = 0; i < points.length; i += 2) this.context.lineTo(points[i], points[i + 1]);
  }
}
