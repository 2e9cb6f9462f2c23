import { useMemo } from "react";

import { IconButton } from "../components/controls";
import { Icon } from "../components/Icon";
import { navigate, useView } from "../view/navigation";
import { follow, pathTo } from "./tree";
import type { Search } from "./useSearch";

interface Props {
  search: Search;
  /** What the matches amount to. */
  share?: string;
}

/** Next and previous zoom to each match in turn, heaviest first. */
export function SearchBox({ search: { pattern, found, isPartial }, share }: Props) {
  const { search, focus } = useView();
  const current = useMemo(() => {
    const focused = new Map([...new Set(found.map(({ tree }) => tree))].map((tree) => [tree, follow(tree, focus)]));
    return found.findIndex(({ tree, node }) => focused.get(tree) === node);
  }, [found, focus]);

  function step(by: 1 | -1) {
    const match = found.at((current < 0 ? Math.min(by, 0) : current + by) % found.length);
    if (match) navigate({ focus: pathTo(match.tree, match.node) }, { replace: current >= 0 });
  }

  const count = `${isPartial ? "≥ " : ""}${found.length.toLocaleString("en-US")}`;
  const place = current < 0 ? `${count} found` : `${current + 1} of ${count}`;
  return (
    <div className="search" role="search">
      <Icon name="search" />
      <input
        aria-label="Search functions"
        placeholder="Search: text or regex"
        spellCheck={false}
        autoComplete="off"
        value={search}
        onChange={(event) => navigate({ search: event.target.value }, { replace: search !== "" })}
        onKeyDown={(event) => {
          if (event.key === "Enter") step(event.shiftKey ? -1 : 1);
          if (event.key === "Escape") navigate({ search: "" });
        }}
      />
      <output className="muted">{pattern && [share, place].filter(Boolean).join(" · ")}</output>
      {pattern ? (
        <>
          <IconButton icon="up" label="Previous match" disabled={found.length === 0} onClick={() => step(-1)} />
          <IconButton icon="down" label="Next match" disabled={found.length === 0} onClick={() => step(1)} />
          <IconButton icon="close" label="Clear the search" onClick={() => navigate({ search: "" })} />
        </>
      ) : (
        <kbd>/</kbd>
      )}
    </div>
  );
}
