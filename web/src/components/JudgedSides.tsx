import { formatDuration, formatSpan, type Span } from "../format/time";

interface Side {
  name: string;
  range: Span;
  warmUpSeconds?: number;
}

/** What a verdict is about: each side, with the time that was read. */
export function JudgedSides({ base, target }: { base: Side; target: Side }) {
  return (
    <p className="muted">
      Judged {sideText(target)} against {sideText(base)}
    </p>
  );
}

function sideText({ name, range, warmUpSeconds = 0 }: Side): string {
  const warmUp = warmUpSeconds > 0 ? `, after a warm-up of ${formatDuration(warmUpSeconds)}` : "";
  return `${name} (${formatSpan(range)}${warmUp})`;
}
