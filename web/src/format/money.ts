import type { CorePrice } from "../api/types";

/** What `cores` cost in a month: "$4.20", "−$1,250" or "310 EUR". */
export function formatMonthly(cores: number, { per_month, currency }: CorePrice): string {
  const amount = Math.abs(cores * per_month);
  const digits = amount < 99.995 ? 2 : 0;
  const number = amount.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits });
  const sign = cores < 0 && amount >= 0.005 ? "−" : "";
  return /^\p{L}+$/u.test(currency) ? `${sign}${number} ${currency}` : `${sign}${currency}${number}`;
}
