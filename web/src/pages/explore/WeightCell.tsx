import type { Summary } from "../../api/types";
import { formatBareWeight, formatShare } from "../../format/quantity";

interface Props {
  weight: number;
  /** That of the longest bar. */
  heaviest: number;
  /** What the share is of. */
  whole: number;
  summary: Summary;
}

export function WeightCell({ weight, heaviest, whole, summary }: Props) {
  return (
    <td className="number meter" style={{ backgroundSize: `${(96 * weight) / (heaviest || 1)}% 20px` }}>
      {formatBareWeight(weight, summary)}
      <span className="muted share">{formatShare(weight, whole)}</span>
    </td>
  );
}
