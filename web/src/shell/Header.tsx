import { allows, useGrant } from "../api/useGrant";
import { IconButton, Link } from "../components/controls";
import logo from "../logo.svg";
import { useView } from "../view/navigation";
import { type Catalog, UPLOADS_SERVICE } from "../view/selection";
import { tabOf } from "../view/tabs";
import { chooseTheme, useTheme } from "../view/theme";
import { DEFAULT_VIEW, type View } from "../view/view";
import { Account } from "./Account";
import { Shortcuts } from "./Shortcuts";
import { Uploader } from "./Uploader";

export const PAGE_TITLES: Record<View["view"], string> = {
  fleet: "Fleet",
  explore: "Explore",
  code: "Code",
  counters: "Counters",
  compare: "Compare",
  deployments: "Deployments",
  captures: "Captures",
  symbols: "Symbols",
};

export function Header({ catalog }: { catalog: Catalog | undefined }) {
  const view = useView();
  const grant = useGrant();
  const otherTheme = useTheme() === "dark" ? "light" : "dark";
  return (
    <header className="masthead">
      <Link className="brand" to={{ ...DEFAULT_VIEW, live: view.live }}>
        <img src={logo} alt="" width={22} height={22} />
        Flamekeep
      </Link>
      <nav aria-label="Pages">
        {(Object.entries(PAGE_TITLES) as [View["view"], string][]).map(([page, title]) => (
          <Link key={page} to={tabOf(view, page, catalog)} aria-current={page === view.view ? "page" : undefined}>
            {title}
          </Link>
        ))}
      </nav>
      <span className="spacer" />
      {allows(grant, "ingest", UPLOADS_SERVICE) && <Uploader />}
      <Shortcuts />
      <IconButton
        icon={otherTheme === "dark" ? "moon" : "sun"}
        label={`Switch to the ${otherTheme} theme`}
        onClick={() => chooseTheme(otherTheme)}
      />
      {grant && <Account grant={grant} />}
    </header>
  );
}
