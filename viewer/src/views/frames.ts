// The frames of a flame graph, for one measure of one tree.

import {
  type CallPath,
  type Measured,
  type Report,
  type SampledPath,
  isOnGpu,
} from "../data/report";

export interface Frame {
  /** Its place in the report's tree, which is the same for every measure; -1 for the root. */
  id: number;
  name: string;
  kind: string;
  /** Without its children. */
  own: Measured;
  total: number;
  parent: Frame | null;
  children: Frame[];
  path?: CallPath;
}

export const UNATTRIBUTED = "unattributed";

interface Step {
  depth: number;
  name: string;
  kind: string;
  own: Measured;
  path?: CallPath;
}

/** The root first. Frames in which nothing was measured have no width, and are no one's child. */
function assemble(steps: Step[], ownIsTotal: boolean, all: Measured = null): Frame[] {
  const root: Frame = {
    id: -1,
    name: "all",
    kind: "root",
    own: all,
    total: 0,
    parent: null,
    children: [],
  };
  const open = [root];
  const frames = steps.map(({ depth, ...rest }, id): Frame => {
    const parent = open[Math.min(depth, open.length - 1)];
    const frame = { ...rest, id, total: 0, parent, children: [] };
    open.splice(depth + 1, Infinity, frame);
    return frame;
  });
  frames.unshift(root);
  for (const frame of [...frames].reverse()) {
    if (ownIsTotal && frame.own !== null) frame.own = Math.max(0, frame.own - frame.total);
    frame.total += frame.own ?? 0;
    frame.children.sort(
      (a, b) =>
        Number(a.kind === UNATTRIBUTED) - Number(b.kind === UNATTRIBUTED) || b.total - a.total,
    );
    if (frame.parent && frame.total > 0) {
      frame.parent.total += frame.total;
      frame.parent.children.push(frame);
    }
  }
  return frames;
}

export function regionFrames({ tree, energy }: Report, measure: string): Frame[] {
  const own = (path: CallPath) => {
    if (measure === "joules") return path.exclusive_energy_j;
    return isOnGpu(path) === (measure === "gpu") ? path.exclusive_s : null;
  };
  const steps = tree.map((path): Step => {
    const depth = path.path.length - 1;
    return { depth, name: path.path[depth], kind: path.kind, own: own(path), path };
  });
  if (measure === "joules") {
    steps.push({ depth: 0, name: UNATTRIBUTED, kind: UNATTRIBUTED, own: energy.unattributed_j });
  }
  return assemble(steps, false);
}

export function sampledFrames({ sampling }: Report, measure: string): Frame[] {
  if (!sampling) return assemble([], true);
  const { tree } = sampling;
  const total = (path: SampledPath) => (measure === "joules" ? path.energy_j : path.total_s);
  return assemble(
    tree.map((path) => ({ depth: path.depth, name: path.name, kind: path.kind, own: total(path) })),
    true,
    measure === "joules" ? sampling.energy_j : sampling.cpu_s,
  );
}
