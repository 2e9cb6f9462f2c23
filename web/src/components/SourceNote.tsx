import type { Summary } from "../api/types";
import { withLabel } from "../view/matchers";
import { useView } from "../view/navigation";
import type { View } from "../view/view";
import { Link } from "./controls";

interface Props {
  sources: Summary["sources"];
  /** Where a link leads, apart from its source. */
  to?: Partial<View>;
}

/** Where two profilers overlap: which one is counted, and a way to the other. */
export function SourceNote({ sources: { counted, left_out }, to = {} }: Props) {
  const { match } = { ...useView(), ...to };
  if (left_out.length === 0) return null;
  return (
    <p className="source-note muted">
      Two profilers overlap, so {nameOf(counted[0])} is counted there. See{" "}
      {left_out.map((source, index) => (
        <span key={source}>
          {index > 0 && " or "}
          <Link to={{ ...to, match: withLabel(match, "source", source) }}>{nameOf(source)}</Link>
        </span>
      ))}
    </p>
  );
}

function nameOf(source: string | undefined): string {
  if (source === undefined) return "one";
  return source || "the profiles with no source";
}
