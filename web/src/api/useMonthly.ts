import { useMemo } from "react";

import { formatMonthly } from "../format/money";
import { useApi } from "./useApi";

/** Shows a cost as money a month. It is undefined unless the cost is in cores and the server has a price for those. */
export function useMonthly(unit: string | undefined): ((cost: number) => string) | undefined {
  const price = useApi("price", {}, { enabled: unit === "cores" }).data?.core;
  return useMemo(() => (price && unit === "cores" ? (cost) => formatMonthly(cost, price) : undefined), [price, unit]);
}
