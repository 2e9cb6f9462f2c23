interface Props {
  /** Null for those at the end that have not arrived yet. */
  values: readonly (number | null)[];
  max?: number;
  label: string;
}

/** The shape of a series, from zero up to `max`. */
export function Sparkline({ values: given, max, label }: Props) {
  const values = given.map((value) => value ?? 0);
  const top = max ?? Math.max(...values, Number.MIN_VALUE);
  const [first, last] = [values.findIndex((value) => value > 0), values.findLastIndex((value) => value > 0)];
  const line = values
    .slice(first, last + 1)
    .map((value, index) => `${first + index},${(1 - value / top).toFixed(3)} h1`)
    .join(" L");
  return (
    <svg
      className="sparkline"
      viewBox={`0 -0.08 ${values.length || 1} 1.08`}
      preserveAspectRatio="none"
      role="img"
      aria-label={label}
    >
      {first >= 0 && (
        <>
          <path className="area" d={`M${first},1 L${line} V1 Z`} />
          <path className="line" d={`M${line}`} />
        </>
      )}
    </svg>
  );
}
