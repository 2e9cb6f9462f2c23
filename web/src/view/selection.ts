import type { Service } from "../api/types";
import { fittedRange, type TimeRange } from "./range";
import type { View } from "./view";
import { WALL, wallMatch } from "./wall";

/** Files go to a service of their own, so that one never adds to the figures of a real service. */
export const UPLOADS_SERVICE = "uploads";
/** Under this name, collectors file the counters of whole hosts. */
export const HOST_SERVICE = "[host]";

/** The services that the server knows, and when it said so. */
export interface Catalog {
  services: readonly Service[];
  now: number;
}

export interface Selection extends TimeRange {
  service: string;
  type: string;
  match: string;
  span?: string;
  trace?: string;
}

/** Fills in what the view leaves open. */
export function selectionOf(view: View, { services, now }: Catalog): Selection {
  const name = view.service || (services[0]?.name ?? "");
  const service = services.filter((service) => service.name === name);
  const types = service[0]?.types.map((type) => type.name) ?? [];
  const type = view.type || (types.includes("cpu") ? "cpu" : (types[0] ?? "cpu"));
  const match = type === WALL ? wallMatch(view) : view.match;
  return { service: name, type, match, ...rangeOfView(view, { services: service, now }) };
}

/** For the pages that can show one span or trace. */
export function spanSelectionOf(view: View, catalog: Catalog): Selection {
  return { ...selectionOf(view, catalog), span: view.span, trace: view.trace };
}

/** The service itself, given its name or that of a capture's result. */
export function measuredService(name: string): string {
  return name.replace(/@capture-[0-9a-f]{12}$/, "");
}

export function rangeOfView({ from, to }: View, { services, now }: Catalog): TimeRange {
  return from === "" && to === "" ? fittedRange(services, now) : { from: from || "now-1h", to: to || "now" };
}
