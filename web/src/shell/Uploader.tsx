import { useEffect, useRef, useState } from "react";

import { IconButton, Link } from "../components/controls";
import { Icon } from "../components/Icon";
import { type UploadState, useUpload } from "./useUpload";

/** Takes a file from its button, or dropped anywhere on the page. */
export function Uploader() {
  const input = useRef<HTMLInputElement>(null);
  const [isDragging, setDragging] = useState(false);
  const { states, send, dismiss } = useUpload();

  useEffect(() => {
    function onDrag(event: DragEvent) {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      // A leave with a related target is only a move from one element to another.
      setDragging(event.type === "dragover" || (event.type === "dragleave" && event.relatedTarget !== null));
      if (event.type === "drop") void send([...event.dataTransfer.files]);
    }
    const listening = new AbortController();
    for (const type of ["dragover", "dragleave", "drop"] as const) addEventListener(type, onDrag, listening);
    return () => listening.abort();
  }, [send]);

  return (
    <>
      <button type="button" className="button quiet" onClick={() => input.current?.click()}>
        <Icon name="upload" />
        Open a file
      </button>
      <input
        ref={input}
        type="file"
        hidden
        multiple
        onChange={(event) => {
          void send([...(event.target.files ?? [])]);
          event.target.value = "";
        }}
      />
      {isDragging && (
        <div className="drop-zone">
          <Icon name="upload" />
          Drop a profile to upload and open it
        </div>
      )}
      <div className="toasts">
        {states.map((state) => (
          <UploadToast key={state.id} state={state} onDismiss={() => dismiss(state.id)} />
        ))}
      </div>
    </>
  );
}

function UploadToast({ state, onDismiss }: { state: UploadState; onDismiss: () => void }) {
  const isSending = state.step === "sending";
  return (
    <div className="toast" role={state.step === "failed" ? "alert" : "status"}>
      <div className="row">
        <strong className="ellipsis">{state.name}</strong>
        <span className="spacer" />
        {state.step === "stored" && <Link to={state.view}>Open</Link>}
        <IconButton
          icon="close"
          label={isSending ? "Cancel" : "Dismiss"}
          onClick={isSending ? state.cancel : onDismiss}
        />
      </div>
      {isSending && (
        <>
          <progress aria-label="Upload" value={state.fraction < 1 ? state.fraction : undefined} />
          <p className="muted">
            {state.fraction < 1 ? `Sending: ${Math.floor(state.fraction * 100)}%` : "Reading the profile"}
          </p>
        </>
      )}
      {state.step === "stored" &&
        state.warnings.map((warning) => (
          <p key={warning} className="warning">
            {warning}
          </p>
        ))}
      {state.step === "failed" && (
        <>
          <p className="warning">{state.message}</p>
          <p className="muted">{state.advice}</p>
        </>
      )}
    </div>
  );
}
