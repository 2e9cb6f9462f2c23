import type { Summary } from "../api/types";
import { Figures } from "../components/QualityLine";
import { formatCost } from "../format/cost";
import { formatCount, formatShare, formatWeight, marginOfError } from "../format/quantity";

/** Below this, the margin is over 40% of the figure. */
const FEW_SAMPLES = 30;

interface Props {
  summary: Summary;
  total: number;
  self: number | undefined;
  samples: number;
}

/** What a frame costs, and how sure that is. */
export function WeightFigures({ summary, total, self, samples }: Props) {
  const withShare = (weight: number) =>
    `${formatWeight(weight, summary)} · ${formatShare(weight, summary.total.weight)}`;
  // An uploaded file may not say how long it ran, and then has no rate.
  const rate = summary.aggregation === "sum" && summary.quality.duration_ms > 0 ? summary.rate : null;
  const margin = samples > 0 && marginOfError(samples);
  return (
    <>
      <Figures
        rows={[
          ["Total", withShare(total)],
          ["Self", self !== undefined && withShare(self)],
          [
            rate?.while_running ? "While it ran" : "On average",
            rate !== null && formatCost(total * rate.per_weight, rate.unit),
          ],
          ["Samples", samples > 0 ? samples.toLocaleString("en-US") : "not counted"],
          [
            "Margin of error (95%)",
            margin !== false && `± ${formatWeight(total * margin, summary)} · ± ${formatShare(margin, 1)}`,
          ],
        ]}
      />
      {samples > 0 && samples < FEW_SAMPLES && (
        <p className="warning">Rests on only {formatCount(samples, "sample")}. A longer range would be surer.</p>
      )}
    </>
  );
}
