// The seconds and joules of the selected range.

import type { Context } from "../context";
import { type RangeEnergy, type Span, measuredNs } from "../data/source";
import { button, div, el, fill, span } from "../dom";
import { joules, moment, nanoseconds, seconds, watts } from "../units";
import type { Plot } from "./plot";
import { curveLabel } from "./power";

/** Over fewer sensor periods than this, a range's joules are mostly interpolation. */
const FEWEST_PERIODS = 10;

export function readout(plot: Plot, { source, report, fail }: Context): HTMLElement {
  const element = el("div", { className: "readout", role: "status" });
  const counted = report.energy.domains.filter((domain) => domain.counted);
  const periodS = counted.reduce((most, domain) => Math.max(most, domain.period_s ?? 0), 0);

  const show = ({ from, to }: Span, energy: RangeEnergy) => {
    const lengthNs = measuredNs(plot.timeline, { from, to });
    const lengthS = lengthNs / 1e9;
    const mark = lengthS < FEWEST_PERIODS * periodS ? "~" : "";
    const total = `${energy.partial ? "at least " : ""}${mark}${joules(energy.total_j)}`;
    const isKnown = energy.total_j !== null;
    const meanW = energy.total_j === null || energy.partial ? null : energy.total_j / lengthS;
    const byCurve = plot.curves.map((id) => {
      const value = energy.joules[id];
      return `${curveLabel(plot.timeline, id)} ${value === null ? "" : mark}${joules(value)}`;
    });
    fill(
      element,
      span("figure seconds", seconds(lengthS)),
      span("figure joules", isKnown ? total : "energy not measured"),
      meanW !== null && span("figure", mark + watts(meanW)),
      div(
        "detail",
        span("", `from ${moment(from, (to - from) / 100)}`),
        lengthNs < to - from && span("", `without ${nanoseconds(to - from - lengthNs)} of pauses`),
        isKnown && mark && span("", `~ the sensor updates only every ${seconds(periodS)}`),
        plot.timeline.curves.length > 1 && span("", byCurve.join(", ")),
      ),
      button("Zoom to it", "Key: z", () => plot.showAround({ from, to })),
      button("Clear", "Key: Esc", () => plot.select(null)),
    );
    element.title = element.querySelector(".detail")?.textContent ?? "";
    plot.selectionLabel = seconds(lengthS) + (isKnown ? `, ${total}` : "");
    plot.refresh();
  };

  let isAsking = false;
  const ask = async () => {
    isAsking = true;
    // A drag changes the range faster than a remote server answers; only the last one matters.
    for (let asked; plot.selection && plot.selection !== asked;) {
      asked = plot.selection;
      const none = { total_j: null, partial: false, joules: plot.timeline.curves.map(() => null) };
      const energy = asked.to > asked.from ? await source.range(asked) : none;
      if (plot.selection === asked) show(asked, energy);
    }
  };
  plot.onSelection = () => {
    const { selection } = plot;
    if (!selection) {
      const figures = plot.timeline.curves.length > 0 ? "seconds and joules" : "seconds";
      fill(element, div("detail", `Drag over a range, or click a visit, for its ${figures}.`));
      element.title = "";
      return;
    }
    plot.selectionLabel = nanoseconds(measuredNs(plot.timeline, selection));
    if (!isAsking)
      void ask()
        .catch(fail)
        .finally(() => (isAsking = false));
  };
  plot.onSelection();
  return element;
}
