import { useQuery } from "@tanstack/react-query";

import type { Catalog } from "../view/selection";
import { receiveCatalog, renewSnapshot, useSnapshot } from "../view/snapshot";
import { type ApiError, get } from "./client";
import { LIVE_REFRESH_MS, queryClient } from "./useApi";

const QUERY_KEY = ["services"];
/** A sender's clock may be ahead of the server's. */
const AHEAD_SECONDS = 3600;

/** The services, and the time by the server's clock: the browser's may be wrong. */
export function useCatalog(): { catalog: Catalog | undefined; error: ApiError | null } {
  const { error } = useQuery<Catalog, ApiError>({
    queryKey: QUERY_KEY,
    async queryFn({ signal }) {
      const { services, range } = await get("services", { to: `now+${AHEAD_SECONDS}s` }, signal);
      const catalog = { services, now: range.to - AHEAD_SECONDS };
      receiveCatalog(catalog);
      return catalog;
    },
    refetchInterval: LIVE_REFRESH_MS,
    refetchOnWindowFocus: true,
  });
  return { catalog: useSnapshot(), error };
}

/** Asks again for all that is shown, up to now. */
export async function refresh(): Promise<void> {
  await queryClient.refetchQueries({ queryKey: QUERY_KEY });
  // While the server is away, the answers of the old snapshot are all that there is to show.
  if (queryClient.getQueryState(QUERY_KEY)?.error) return;
  renewSnapshot();
  await queryClient.invalidateQueries();
}
