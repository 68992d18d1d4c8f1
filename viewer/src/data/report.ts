// The parts of `report --json` that the page shows. docs/reports.md defines them.

/** `null` is a figure that was not measured. */
export type Measured = number | null;

export interface Energy {
  energy_j: Measured;
  energy_low_j: Measured;
  energy_high_j: Measured;
  energy_method: string | null;
}

export interface Totals extends Energy {
  kind: string;
  visits: Measured;
  inclusive_s: number;
  exclusive_s: number;
  exclusive_energy_j: Measured;
  exclusive_energy_method: string | null;
  above_idle_j: Measured;
}

export interface Region extends Totals {
  name: string;
  threads: Measured;
  mean_w: Measured;
  per_call_j: Measured;
}

export interface CallPath extends Totals {
  path: string[];
  rank_min_s: Measured;
  rank_avg_s: number;
  rank_max_s: Measured;
  slowest_rank: number | null;
}

export interface Domain {
  name: string;
  description: string;
  joules: Measured;
  counted: boolean;
  parent: string | null;
  period_s: Measured;
  mean_w: Measured;
  idle_w: Measured;
  power_cap_w: Measured;
  capped_s: Measured;
}

export interface Group extends Energy {
  group: string;
  names: string[];
}

export interface Finding {
  title: string;
  time_s: number;
  share: number;
  energy_j: Measured;
  evidence: string;
  advice: string;
  look: {
    view: string;
    region: string | null;
    rank: number | null;
    start_s: number | null;
    end_s: number | null;
  };
}

interface Cost {
  seconds: number;
  energy_j: Measured;
}

export interface Mpi {
  messages: Measured;
  bytes: Measured;
  world_size: Measured;
  total_s: number;
  pair_count: Measured;
  pairs: { from: number; to: number; messages: number; bytes: number; one_sided_bytes: number }[];
  matrix: { ranks_per_block: number; bytes: number[][] };
  functions: (Energy & {
    name: string;
    calls: Measured;
    total_s: number;
    sent_bytes: Measured;
    received_bytes: Measured;
  })[];
  waits: { kind: string; places: (Cost & { path: string[]; calls: number })[] }[] | null;
  imbalances: (Cost & { path: string[]; ranks: (Cost & { rank: number })[] })[] | null;
}

export interface SampledFunction {
  function: string;
  module: string | null;
  self_s: number;
  total_s: number;
  energy_j: Measured;
}

export interface SampledPath {
  depth: number;
  name: string;
  kind: string;
  self_s: number;
  total_s: number;
  energy_j: Measured;
}

export interface Place {
  function: string | null;
  file: string | null;
  line: number | null;
  text: string | null;
}

export interface SourceLine extends Place {
  kernel: string | null;
  inlined_at: Place[];
  samples: number;
  share: number;
  time_s: Measured;
  energy_j: Measured;
  stalls: Record<string, number> | null;
}

export interface Report {
  run: {
    command: string[];
    wall_s: Measured;
    measured_s: Measured;
    complete: boolean;
    exit_code: number | null;
    signal: number | null;
    ranks: number;
    threads: Measured;
    events: Measured;
    metadata: Record<string, string>;
  };
  findings: Finding[];
  regions: Region[];
  tree: CallPath[];
  samples: SampledFunction[];
  sampling: { cpu_s: number; energy_j: Measured; tree: SampledPath[] } | null;
  source: { lines: SourceLine[] } | null;
  energy: {
    total_j: Measured;
    partial: boolean;
    unattributed_j: Measured;
    mean_w: Measured;
    domains: Domain[];
    groups: Group[];
    left_out: string[];
  };
  mpi: Mpi | null;
  marks: { name: string }[];
  trust: {
    dropped_events: number;
    overhead_s: Measured;
    warnings: { code: string; message: string }[];
  };
}

export function isOnGpu(row: { kind: string }): boolean {
  return row.kind === "kernel" || row.kind === "copy";
}
