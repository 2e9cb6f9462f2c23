import { useCallback, useRef, useState } from "react";

import { ApiError, upload } from "../api/client";
import type { Receipt } from "../api/types";
import { queryClient } from "../api/useApi";
import { writeMatchers } from "../view/matchers";
import { navigate } from "../view/navigation";
import { rangeOf } from "../view/range";
import { UPLOADS_SERVICE } from "../view/selection";
import { DEFAULT_VIEW, type View } from "../view/view";

export type UploadState = { id: number; name: string } & (
  | { step: "sending"; fraction: number; cancel: () => void }
  | { step: "stored"; view: View; warnings: readonly string[] }
  | { step: "failed"; message: string; advice: string }
);

/** Uploads files one by one, and opens each when it is stored. What became of each stays until it is dismissed. */
export function useUpload() {
  const [states, setStates] = useState<readonly UploadState[]>([]);
  const lastId = useRef(0);
  const dismiss = useCallback((id: number) => setStates((all) => all.filter((other) => other.id !== id)), []);

  const send = useCallback(
    async (files: readonly File[]) => {
      const aborter = new AbortController();
      const report = (state: UploadState) =>
        setStates((all) => [...all.filter(({ id }) => id !== state.id), state].sort((a, b) => a.id - b.id));
      for (const file of files) {
        const known = { id: ++lastId.current, name: file.name };
        const onProgress = (fraction: number) =>
          report({ ...known, step: "sending", fraction, cancel: () => aborter.abort() });
        // The time tells a file from another of the same name.
        const labels = { file: file.name, uploaded: new Date().toISOString() };
        onProgress(0);
        try {
          const receipt = await upload({ file, service: UPLOADS_SERVICE, labels, onProgress, signal: aborter.signal });
          const [view, { warnings }] = [viewOf(receipt, labels), receipt];
          await queryClient.invalidateQueries({ queryKey: ["services"] });
          navigate(view);
          if (warnings.length > 0 || files.length > 1) report({ ...known, step: "stored", view, warnings });
          else dismiss(known.id);
        } catch (error) {
          if (aborter.signal.aborted) {
            dismiss(known.id);
            return;
          }
          report({ ...known, step: "failed", message: (error as Error).message, advice: adviceFor(error) });
        }
      }
    },
    [dismiss],
  );

  return { states, send, dismiss };
}

/** Of several types, CPU time opens, or else the heaviest. */
function viewOf({ profiles, range }: Receipt, labels: Record<string, string>): View {
  const size = ({ weight, unit }: Receipt["profiles"][number]) => (unit === "millionths" ? weight / 1e6 : weight);
  const opened =
    profiles.find(({ type, weight }) => type === "cpu" && weight > 0) ??
    profiles.toSorted((a, b) => size(b) - size(a))[0];
  if (!opened || !range) throw new Error("The file holds no samples");
  const match = writeMatchers(Object.entries(labels).map(([name, value]) => ({ name, operator: "=", value })));
  return { ...DEFAULT_VIEW, view: "explore", service: UPLOADS_SERVICE, type: opened.type, match, ...rangeOf(range) };
}

function adviceFor(error: unknown): string {
  const status = error instanceof ApiError ? error.status : 400;
  if (status === 401) return "Sign in, then drop it again.";
  if (status === 403) return `It takes a token that may write to the service ${UPLOADS_SERVICE}.`;
  if (status === 413) return "Compress it, or record a shorter profile.";
  if (status === 0 || status === 408 || status === 429 || status >= 500) {
    return "The server could not take it just now. Drop it again in a moment.";
  }
  return "Check that it is a whole profile, then drop it again.";
}
