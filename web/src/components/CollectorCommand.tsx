import { useGrant } from "../api/useGrant";
import { collectorCommand } from "../format/command";
import { Command } from "./states";

/** Profiles one command as a service, or without a service the whole host. */
export function CollectorCommand({ service }: { service?: string }) {
  return <Command text={collectorCommand(location.href, service, Boolean(useGrant()))} />;
}
