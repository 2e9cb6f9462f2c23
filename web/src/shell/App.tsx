import { useEffect, useState } from "react";

import { useApi } from "../api/useApi";
import { CrashGuard, Failure, Loading, RetryButton } from "../components/states";
import { CodePage } from "../pages/code/CodePage";
import { CapturesPage } from "../pages/captures/CapturesPage";
import { ComparePage } from "../pages/compare/ComparePage";
import { CountersPage } from "../pages/CountersPage";
import { DeploymentsPage } from "../pages/DeploymentsPage";
import { ExplorePage } from "../pages/explore/ExplorePage";
import { FleetPage } from "../pages/fleet/FleetPage";
import { SignInPage } from "../pages/SignInPage";
import { SymbolsPage } from "../pages/SymbolsPage";
import { WelcomePage } from "../pages/WelcomePage";
import { useView } from "../view/navigation";
import { Header, PAGE_TITLES } from "./Header";

const PAGES = {
  fleet: FleetPage,
  explore: ExplorePage,
  counters: CountersPage,
  compare: ComparePage,
  deployments: DeploymentsPage,
  captures: CapturesPage,
  code: CodePage,
  symbols: SymbolsPage,
};

export function App() {
  const [isSignedOut, setSignedOut] = useState(false);
  const { error } = useApi("session", {}, { poll: true, enabled: !isSignedOut });
  // Remembered, since a query forgets its error whenever it is asked again.
  if (error?.status === 401 && !isSignedOut) setSignedOut(true);
  return isSignedOut ? <SignInPage /> : <Shell />;
}

function Shell() {
  const { view, service } = useView();
  const { data, error, dataUpdatedAt } = useApi("services", {}, { poll: true });
  const Page = PAGES[view];

  useEffect(() => {
    document.title = [service, PAGE_TITLES[view], "Flamekeep"].filter(Boolean).join(" · ");
  }, [view, service]);

  return (
    <>
      <Header />
      <main>
        {data && error && (
          <p className="outage" role="alert">
            {error.message}. What you see may be out of date. <RetryButton />
          </p>
        )}
        {!data && (error ? <Failure error={error} /> : <Loading />)}
        {data && (
          <CrashGuard key={view}>
            {data.services.length === 0 ? (
              <WelcomePage />
            ) : (
              <Page catalog={{ services: data.services, now: dataUpdatedAt / 1000 }} />
            )}
          </CrashGuard>
        )}
      </main>
    </>
  );
}
