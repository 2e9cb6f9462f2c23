import { type Catalog, HOST_SERVICE, measuredService, selectionOf, UPLOADS_SERVICE } from "./selection";
import { DEFAULT_VIEW, pageOf, type View } from "./view";

/** The result of a capture has no deployments, and is not itself captured. */
const PAGES_OF_RESULTS: readonly View["view"][] = ["explore", "code", "counters", "symbols"];

/** Where a tab leads: to the same selection, less what that page could not show. */
export function tabOf(view: View, page: View["view"], catalog: Catalog | undefined): View {
  const to = pageOf(view, page);
  if (!catalog) return to;
  if (view.service === UPLOADS_SERVICE) {
    // Fleet does not count dropped files, and no other page sums two that were compared.
    if (page === "fleet") return { ...DEFAULT_VIEW, live: view.live };
    if (view.view === "compare" && page !== "compare" && view.match === "") {
      return { ...to, match: view.target, from: view.target_from, to: view.target_to };
    }
  }
  const isResult = measuredService(view.service) !== view.service;
  if (isResult ? PAGES_OF_RESULTS.includes(page) : view.service === HOST_SERVICE && page === "counters") return to;

  // Without a service's name, Symbols would take a filter for one of all services.
  const name = view.match === "" ? view.service : selectionOf(view, catalog).service;
  const service = catalog.services.find((service) => service.name === measuredService(name));
  if (!service) return { ...to, service: "", type: "", match: "" };
  return { ...to, service: service.name, type: typeIn(catalog, service.name, view.type) };
}

/** The same page and range for another service, whose labels are its own. */
export function changeOfService(view: View, service: string, catalog: Catalog): View {
  // A file's range is that one profile's.
  const range = [view.service, service].includes(UPLOADS_SERVICE) && { from: "", to: "" };
  return pageOf(view, view.view, { service, type: typeIn(catalog, service, view.type), match: "", ...range });
}

function typeIn({ services }: Catalog, service: string, type: string): string {
  return services.find(({ name }) => name === service)?.types.some(({ name }) => name === type) ? type : "";
}
