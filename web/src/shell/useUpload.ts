import { useCallback, useState } from "react";

import { upload } from "../api/client";
import { queryClient } from "../api/useApi";
import { writeMatchers } from "../view/matchers";
import { navigate } from "../view/navigation";
import { rangeOf } from "../view/range";
import { DEFAULT_VIEW } from "../view/view";

/** Files go to a service of their own, so that one never adds to the figures of a real service. */
export const UPLOADS_SERVICE = "uploads";

export type UploadState = { name: string } & (
  | { step: "sending"; fraction: number; cancel: () => void }
  | { step: "stored"; warnings: readonly string[] }
  | { step: "failed"; message: string }
);

/** Uploads files one by one, and opens each when it is stored. */
export function useUpload() {
  const [state, setState] = useState<UploadState>();

  const send = useCallback(async (files: readonly File[]) => {
    const aborter = new AbortController();
    for (const file of files) {
      const { name } = file;
      const onProgress = (fraction: number) =>
        setState({ name, step: "sending", fraction, cancel: () => aborter.abort() });
      // The time tells a file from another of the same name.
      const labels = { file: name, uploaded: new Date().toISOString() };
      onProgress(0);
      try {
        const { profiles, range, warnings } = await upload({
          file,
          service: UPLOADS_SERVICE,
          labels,
          onProgress,
          signal: aborter.signal,
        });
        const opened = profiles.find(({ type }) => type === "cpu") ?? profiles[0];
        if (!opened || !range) throw new Error("The file holds no samples");
        await queryClient.invalidateQueries({ queryKey: ["services"] });
        const match = writeMatchers(Object.entries(labels).map(([name, value]) => ({ name, operator: "=", value })));
        navigate({
          ...DEFAULT_VIEW,
          view: "explore",
          service: UPLOADS_SERVICE,
          type: opened.type,
          match,
          ...rangeOf(range),
        });
        setState(warnings.length > 0 ? { name, step: "stored", warnings } : undefined);
      } catch (error) {
        setState(aborter.signal.aborted ? undefined : { name, step: "failed", message: (error as Error).message });
        return;
      }
    }
  }, []);

  return { state, send, dismiss: () => setState(undefined) };
}
