import { QueryClient, useQuery, type UseQueryResult } from "@tanstack/react-query";

import { useView } from "../view/navigation";
import { atSnapshot, useSnapshot } from "../view/snapshot";
import { type ApiError, get } from "./client";
import { refetchOlderAnswers } from "./lateProfiles";
import type { Answer, Params, Route } from "./types";

export const LIVE_REFRESH_MS = 5000;
const PROGRESS_REFRESH_MS = 1000;
const MAX_ASKS = 12;

export const queryClient = new QueryClient({
  defaultOptions: {
    // Answers are large and rarely equal, so comparing them is wasted. A server on loopback needs no network.
    queries: { retry: false, refetchOnWindowFocus: false, structuralSharing: false, networkMode: "always" },
  },
});

export type Query<Name extends Route> = UseQueryResult<Answer<Name>, ApiError>;

interface Options<Name extends Route> {
  enabled?: boolean;
  /** Refreshes even if the view is not live. */
  poll?: boolean;
  /** Asks again, a few times, for an answer that the server had no time to finish. */
  isUnfinished?: (answer: Answer<Name>) => boolean;
  /** Refreshes quickly, for as long as the answer tells of work that goes on. */
  isUnderWay?: (answer: Answer<Name>) => boolean;
  /** Whether the answer to earlier parameters may stand in. By default it may. */
  keepsWhile?: (earlier: Params<Name>) => boolean;
}

/** While another answer loads, the last one stays, marked `isPlaceholderData`, so that nothing flickers. */
export function useApi<Name extends Route>(
  route: Name,
  params: Params<Name>,
  options: Options<Name> = {},
): Query<Name> {
  const { live } = useView();
  useSnapshot();
  const asked = atSnapshot(params);
  return useQuery<Answer<Name>, ApiError>({
    queryKey: [route, params, asked],
    async queryFn({ queryKey, signal }) {
      // An answer that is catching up does not set off the others again.
      const leads = !live && !queryClient.getQueryState(queryKey)?.isInvalidated;
      const answer = await get(route, asked, signal);
      if (leads) refetchOlderAnswers(queryClient, route, asked, answer);
      return answer;
    },
    enabled: options.enabled ?? true,
    placeholderData: (answer, earlier) =>
      earlier && options.keepsWhile?.(earlier.queryKey[1] as Params<Name>) === false ? undefined : answer,
    staleTime: LIVE_REFRESH_MS,
    gcTime: 60_000,
    refetchInterval({ state: { data, dataUpdateCount } }) {
      if (data !== undefined && options.isUnderWay?.(data)) return PROGRESS_REFRESH_MS;
      const asksAgain = data !== undefined && dataUpdateCount < MAX_ASKS && options.isUnfinished?.(data);
      return live || options.poll || asksAgain ? LIVE_REFRESH_MS : false;
    },
  });
}

/** A download reads the data anew. A timeline is cheap, and shows whether the page has to catch up with it. */
export function checkForLateProfiles(): void {
  void queryClient.refetchQueries({ queryKey: ["timeline"], type: "active" });
}
