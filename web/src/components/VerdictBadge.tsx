import type { FunctionChange } from "../api/types";
import { Icon, type IconName } from "./Icon";

export const VERDICTS: Record<FunctionChange["verdict"], { text: string; icon: IconName }> = {
  regressed: { text: "Regressed", icon: "rising" },
  improved: { text: "Improved", icon: "falling" },
  unchanged: { text: "Unchanged", icon: "equal" },
  inconclusive: { text: "Inconclusive", icon: "question" },
  moved: { text: "Moved", icon: "swap" },
};

/** A word and a shape as well as a colour. */
export function VerdictBadge({ verdict, figure }: { verdict: FunctionChange["verdict"]; figure?: string }) {
  const { text, icon } = VERDICTS[verdict];
  return (
    <span className={`badge ${verdict}`}>
      <Icon name={icon} />
      {text} {figure}
    </span>
  );
}
