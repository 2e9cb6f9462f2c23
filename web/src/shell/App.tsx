import { lazy, Suspense, useEffect, useState } from "react";

import { useApi } from "../api/useApi";
import { useCatalog } from "../api/useCatalog";
import { useFailure } from "../api/useFailure";
import { CrashGuard, Failure, Loading, RetryButton } from "../components/states";
import { ExplorePage } from "../pages/explore/ExplorePage";
import { FleetPage } from "../pages/fleet/FleetPage";
import { SignInPage } from "../pages/SignInPage";
import { WelcomePage } from "../pages/WelcomePage";
import { isPast } from "../view/changes";
import { navigate, useView } from "../view/navigation";
import { Header, PAGE_TITLES } from "./Header";

/** Most visits begin on Fleet or Explore, so the others are loaded when they are opened. */
const PAGES = {
  fleet: FleetPage,
  explore: ExplorePage,
  counters: lazy(async () => ({ default: (await import("../pages/CountersPage")).CountersPage })),
  compare: lazy(async () => ({ default: (await import("../pages/compare/ComparePage")).ComparePage })),
  deployments: lazy(async () => ({ default: (await import("../pages/DeploymentsPage")).DeploymentsPage })),
  captures: lazy(async () => ({ default: (await import("../pages/captures/CapturesPage")).CapturesPage })),
  code: lazy(async () => ({ default: (await import("../pages/code/CodePage")).CodePage })),
  symbols: lazy(async () => ({ default: (await import("../pages/SymbolsPage")).SymbolsPage })),
};

export function App() {
  const [isSignedOut, setSignedOut] = useState(false);
  const { error } = useApi("session", {}, { poll: true, enabled: !isSignedOut });
  // Remembered, since a query forgets its error whenever it is asked again.
  if (error?.status === 401 && !isSignedOut) setSignedOut(true);
  return isSignedOut ? <SignInPage /> : <Shell />;
}

function Shell() {
  const view = useView();
  const { catalog, error } = useCatalog();
  const Page = PAGES[view.view];

  const title = [view.view !== "fleet" && view.service, PAGE_TITLES[view.view], "Flamekeep"]
    .filter(Boolean)
    .join(" · ");
  useEffect(() => {
    document.title = title;
  }, [title]);

  const outlivesRange = view.live && !!catalog && isPast(view, catalog.now);
  useEffect(() => {
    if (outlivesRange) navigate({ live: false }, { replace: true });
  }, [outlivesRange]);

  return (
    <>
      <Header catalog={catalog} />
      <main>
        <Outage />
        {!catalog && (error ? <Failure error={error} /> : <Loading />)}
        {catalog && (
          <CrashGuard key={view.view}>
            <Suspense fallback={<Loading />}>
              {catalog.services.length === 0 ? <WelcomePage /> : <Page catalog={catalog} />}
            </Suspense>
          </CrashGuard>
        )}
      </main>
    </>
  );
}

function Outage() {
  const error = useFailure({ isStale: true });
  return (
    error && (
      <p className="outage" role="alert">
        {error.message}. What you see may be out of date. <RetryButton />
      </p>
    )
  );
}
