import type { Service } from "../api/types";
import { formatSpan, type Span } from "../format/time";

/** As the API takes it: `now`, `now-1h`, Unix seconds or RFC 3339. */
export interface TimeRange {
  from: string;
  to: string;
}

export const PRESETS = ["5m", "15m", "1h", "6h", "24h", "7d", "30d", "90d"].map((age) => ({
  from: `now-${age}`,
  to: "now",
}));

const HOUR = 3600;
const DAY = 24 * HOUR;
const UNITS: Partial<Record<string, readonly [seconds: number, name: string]>> = {
  s: [1, "second"],
  m: [60, "minute"],
  h: [HOUR, "hour"],
  d: [DAY, "day"],
  w: [7 * DAY, "week"],
};

/**
 * The range to show when the view names none: the last hour that has data, and less if the data is younger, so that
 * a first profile is not a sliver at the edge of the timeline.
 */
export function fittedRange(services: readonly Pick<Service, "first_seen" | "last_seen">[], now: number): TimeRange {
  if (services.length === 0) return { from: "now-1h", to: "now" };
  const first = Math.min(...services.map((service) => service.first_seen));
  const last = Math.max(...services.map((service) => service.last_seen));
  if (now - last > HOUR / 2) {
    return rangeOf({ from: bucketStart(Math.max(first, last - HOUR), now - last), to: last });
  }
  return { from: now - first < HOUR ? String(Math.floor(first)) : "now-1h", to: "now" };
}

/** All of a service's data. */
export function lifeOf({ first_seen, last_seen }: Service, now: number): TimeRange {
  return rangeOf({ from: bucketStart(first_seen, now - first_seen), to: last_seen });
}

export function rangeOf({ from, to }: Span): TimeRange {
  return { from: String(Math.floor(from)), to: String(Math.ceil(to)) };
}

/** Undefined where a bound is not a time. */
export function spanOf(range: TimeRange, now: number): Span | undefined {
  const [from, to] = [instantOf(range.from, now), instantOf(range.to, now)];
  return Number.isFinite(from + to) ? { from, to } : undefined;
}

/** Twice as long about the same middle, but not into the future. */
export function widened({ from, to }: Span, now: number): TimeRange {
  const end = Math.min(now, to + (to - from) / 2);
  const range = rangeOf({ from: end - 2 * (to - from), to: end });
  return end === now ? { ...range, to: "now" } : range;
}

export function halves(range: TimeRange, now = nowSeconds()): [TimeRange, TimeRange] {
  const { from, to } = spanOf(range, now) ?? { from: now - HOUR, to: now };
  const middle = Math.round((from + to) / 2);
  return [rangeOf({ from, to: middle }), rangeOf({ from: middle, to })];
}

export function describeRange(range: TimeRange, now: number): string {
  const age = ageOf(range.from);
  if (age && range.to === "now") return age.count === 1 ? `Last ${age.name}` : `Last ${age.count} ${age.name}s`;
  const span = spanOf(range, now);
  if (!span) return `${range.from} – ${range.to}`;
  return range.to === "now" ? formatSpan(span).replace(/– .*/, "– now") : formatSpan(span);
}

export function nowSeconds(): number {
  return Date.now() / 1000;
}

/** NaN for what is no time. */
export function instantOf(text: string, now: number): number {
  if (text === "now") return now;
  const age = ageOf(text);
  if (age) return now - age.count * age.seconds;
  // Beyond eleven digits a number is no date that can be shown.
  return /^\d{1,11}(\.\d+)?$/.test(text) ? Number(text) : /^\d{4}-/.test(text) ? Date.parse(text) / 1000 : NaN;
}

/** Old data is kept in hours, and then in days, and a bucket counts only if it starts in the range. */
function bucketStart(time: number, ageSeconds: number): number {
  return time - (time % (ageSeconds > 30 * DAY ? DAY : ageSeconds > DAY ? HOUR : 1));
}

function ageOf(text: string) {
  const [, count, unit = ""] = /^now-(\d{1,5})(\w)$/.exec(text) ?? [];
  const [seconds, name] = UNITS[unit] ?? [];
  return seconds === undefined ? undefined : { count: Number(count), seconds, name };
}
