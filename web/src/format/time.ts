/** Unix seconds, `[from, to)`. */
export interface Span {
  from: number;
  to: number;
}

const DURATION_UNITS = [
  [86400, "d"],
  [3600, "h"],
  [60, "min"],
  [1, "s"],
] as const;
const DAY = new Intl.DateTimeFormat("en-US", { month: "short", day: "numeric" });
const DAY_AND_YEAR = new Intl.DateTimeFormat("en-US", { month: "short", day: "numeric", year: "numeric" });

/** In its largest unit, rounded: "45 s", "3 h". */
export function formatDuration(seconds: number): string {
  const [size, unit] = DURATION_UNITS.find(([size]) => seconds >= 2 * size || seconds === size) ?? [1, "s"];
  return `${Math.round(seconds / size)} ${unit}`;
}

export function formatAgo(time: number, now: number): string {
  return now - time < 5 ? "just now" : `${formatDuration(now - time)} ago`;
}

/** In the reader's time zone, as all times on the page are. The present year goes without saying. */
export function formatDay(time: number, withYear = !isThisYear(time)): string {
  return (withYear ? DAY_AND_YEAR : DAY).format(time * 1000);
}

function isThisYear(time: number): boolean {
  return new Date(time * 1000).getFullYear() === new Date().getFullYear();
}

export function formatClock(time: number, withSeconds = false): string {
  return toLocalInput(time).slice(11, withSeconds ? 19 : 16);
}

export function formatInstant(time: number): string {
  return `${formatDay(time)}, ${formatClock(time)}`;
}

export function formatSpan({ from, to }: Span): string {
  const withSeconds = to - from < 600;
  const withYear = !isThisYear(from) || !isThisYear(to);
  const endDay =
    toLocalInput(from).slice(0, 10) === toLocalInput(to).slice(0, 10) ? "" : `${formatDay(to, withYear)}, `;
  return `${formatDay(from, withYear)}, ${formatClock(from, withSeconds)} – ${endDay}${formatClock(to, withSeconds)}`;
}

/** As an input of type datetime-local holds it. */
export function toLocalInput(time: number): string {
  const date = new Date(time * 1000);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}
