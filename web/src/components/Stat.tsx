import type { ReactNode } from "react";

/** A headline figure, within a list of class `stats`. */
export function Stat({ name, value, note }: { name: string; value: ReactNode; note: string }) {
  return (
    <div>
      <dt>{name}</dt>
      <dd className="stat-value">{value}</dd>
      <dd className="muted">{note}</dd>
    </div>
  );
}
