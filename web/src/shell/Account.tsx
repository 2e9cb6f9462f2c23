import { useMutation } from "@tanstack/react-query";

import { signOut } from "../api/client";
import type { Grant } from "../api/types";
import { Icon } from "../components/Icon";
import { Popover } from "../components/Popover";

export function Account({ grant }: { grant: Grant }) {
  // Loading the page again leaves nothing of the data in memory.
  const { mutate, error } = useMutation({
    mutationFn: signOut,
    onSuccess: () => location.reload(),
    networkMode: "always",
  });
  return (
    <Popover
      label="Your token"
      className="button quiet square"
      button={
        <>
          <Icon name="key" />
          <span className="visually-hidden">Your token</span>
        </>
      }
    >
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
    </Popover>
  );
}
