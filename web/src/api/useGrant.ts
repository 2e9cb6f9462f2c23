import type { Grant } from "./types";
import { useApi } from "./useApi";

/** What the viewer's token allows: null on a server that asks for none, undefined until that is known. */
export function useGrant(): Grant | null | undefined {
  return useApi("session", {}).data?.grant;
}

export function allows(grant: Grant | null | undefined, scope: Grant["scopes"][number], service: string): boolean {
  if (!grant) return grant === null;
  return grant.scopes.some((held) => held === scope || held === "admin") && (grant.services?.includes(service) ?? true);
}
