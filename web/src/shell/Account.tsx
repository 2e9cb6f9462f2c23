import { useMutation } from "@tanstack/react-query";

import { signOut } from "../api/client";
import type { Grant } from "../api/types";
import { IconPopover } from "../components/Popover";

export function Account({ grant }: { grant: Grant }) {
  // Loading the page again leaves nothing of the data in memory.
  const { mutate, error } = useMutation({
    mutationFn: signOut,
    onSuccess: () => location.reload(),
    networkMode: "always",
  });
  return (
    <IconPopover icon="key" label="Your token">
      {() => (
        <div className="form account">
          <p>
            Signed in as <strong>{grant.name}</strong>
          </p>
          <p className="muted">
            {grant.scopes.join(", ")} · {grant.services?.join(", ") ?? "all services"}
          </p>
          {error && (
            <p className="warning" role="alert">
              {error.message}
            </p>
          )}
          <button type="button" className="button" onClick={() => mutate()}>
            Sign out
          </button>
        </div>
      )}
    </IconPopover>
  );
}
