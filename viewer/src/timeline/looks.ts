// How each name of a timeline is drawn, worked out when it is first seen.

import type { Timeline } from "../data/source";
import type { Names } from "../names";
import type { Key } from "../paint/axis";
import { type Palette, channels } from "../paint/palette";

export interface Look {
  text: string;
  colour: string;
  rgb: number[];
  isMark: boolean;
}

export class Looks {
  readonly keys: Key[];
  private readonly known: (Look | undefined)[];

  constructor(
    private readonly timeline: Timeline,
    private readonly names: Names,
    private readonly palette: Palette,
  ) {
    this.keys = palette.legend.map(([name, colour]) => ({
      label: names.short(name),
      colour,
      shape: "box",
    }));
    this.known = timeline.names.map(() => undefined);
  }

  of(name: number): Look {
    return (this.known[name] ??= this.lookUp(name));
  }

  private lookUp(name: number): Look {
    const { text, kind } = this.timeline.names[name];
    const colour = this.palette.colour(text, kind);
    return { text: this.names.short(text), colour, rgb: channels(colour), isMark: kind === "mark" };
  }
}
