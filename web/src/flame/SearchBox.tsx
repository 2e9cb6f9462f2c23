import { useMemo } from "react";

import { IconButton } from "../components/controls";
import { Icon } from "../components/Icon";
import { navigate, useView } from "../view/navigation";
import { findMatches } from "./search";
import { type FlameTree, follow, pathTo } from "./tree";

interface Props {
  /** The whole tree, so that the list of matches stays the same while one is in focus. */
  tree: FlameTree | undefined;
  pattern: RegExp | undefined;
  /** What the matches amount to. */
  share?: string;
}

/** Next and previous zoom to each match in turn, heaviest first. */
export function SearchBox({ tree, pattern, share }: Props) {
  const { search, focus } = useView();
  const matches = useMemo(() => (tree && pattern ? findMatches(tree, pattern).outermost : []), [tree, pattern]);
  const current = tree ? matches.indexOf(follow(tree, focus)) : -1;

  function step(by: 1 | -1) {
    const node = matches.at((current < 0 ? Math.min(by, 0) : current + by) % matches.length);
    if (tree && node !== undefined) navigate({ focus: pathTo(tree, node) }, { replace: current >= 0 });
  }

  const place = current < 0 ? `${matches.length} found` : `${current + 1} of ${matches.length}`;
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
          <IconButton icon="up" label="Previous match" disabled={matches.length === 0} onClick={() => step(-1)} />
          <IconButton icon="down" label="Next match" disabled={matches.length === 0} onClick={() => step(1)} />
          <IconButton icon="close" label="Clear the search" onClick={() => navigate({ search: "" })} />
        </>
      ) : (
        <kbd>/</kbd>
      )}
    </div>
  );
}
