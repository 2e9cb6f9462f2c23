import { notifyManager } from "@tanstack/react-query";
import { useSyncExternalStore } from "react";

import type { ApiError } from "./client";
import { queryClient } from "./useApi";

/** Why something on the page could not be loaded. With `isStale`, only where an older answer is still shown. */
export function useFailure({ isStale = false } = {}): ApiError | undefined {
  return useSyncExternalStore(subscribe, () => {
    const states = queryClient
      .getQueryCache()
      .findAll({ type: "active" })
      .map(({ state }) => state);
    const failed = states.find(({ error, data }) => error && (!isStale || data !== undefined));
    return failed?.error as ApiError | undefined;
  });
}

function subscribe(listener: () => void): () => void {
  return queryClient.getQueryCache().subscribe(notifyManager.batchCalls(listener));
}
