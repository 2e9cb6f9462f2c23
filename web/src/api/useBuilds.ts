import { useEffect, useRef } from "react";

import { queryClient, useApi } from "./useApi";

export const MAX_BUILDS = 50;

/**
 * The most recently used builds. Symbols are uploaded from a shell while the page is open, so when one of `awaited`
 * changes, all that is shown is asked for again.
 */
export function useBuilds(awaited: readonly (string | null)[]) {
  const query = useApi("symbols", { limit: MAX_BUILDS }, { poll: true });
  const builds = query.data?.builds;
  const earlier = useRef(builds);
  useEffect(() => {
    const before = earlier.current;
    if (builds === before) return;
    earlier.current = builds;
    const stateOf = (list: typeof builds) => JSON.stringify(list?.filter(({ build_id }) => awaited.includes(build_id)));
    if (before && stateOf(builds) !== stateOf(before)) void queryClient.invalidateQueries();
  }, [builds, awaited]);
  return query;
}
