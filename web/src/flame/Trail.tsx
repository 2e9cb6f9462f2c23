import { Link } from "../components/controls";
import { Icon } from "../components/Icon";
import { Popover } from "../components/Popover";
import type { View } from "../view/view";
import { shortName } from "./labels";
import type { FramePath } from "./path";
import { type FlameTree, spelled } from "./tree";

/** Deeper paths fold their start into a menu. */
const SHOWN_STEPS = 3;

interface Props {
  /** What the graph shows before any zoom. */
  root: string;
  path: FramePath;
  /** It has the names that a long path's URL leaves out. */
  tree: FlameTree | undefined;
  /** The change of view that focuses a path. */
  to: (path: FramePath) => Partial<View>;
}

/** The way back from a focused frame. */
export function Trail({ root, tree, to, ...props }: Props) {
  const path = tree ? spelled(tree, props.path) : props.path;
  const foldedCount = Math.max(0, path.length - SHOWN_STEPS);
  const links = (start: number, end?: number) =>
    path.slice(start, end).map(({ name, isDigest }, index) => (
      <Link
        key={index}
        to={to(path.slice(0, start + index + 1))}
        title={isDigest ? "Not in these stacks" : name}
        aria-current={start + index === path.length - 1 ? "location" : undefined}
      >
        {isDigest ? "…" : shortName(name)}
      </Link>
    ));
  return (
    <nav className="trail" aria-label={`Zoom trail: ${root}`}>
      <Link to={to([])} aria-current={path.length === 0 ? "location" : undefined}>
        {root}
      </Link>
      {foldedCount > 0 && (
        <>
          <Icon name="right" />
          <Popover label="Earlier callers" className="trail-more" button={`${foldedCount} more`}>
            {(close) => (
              <div className="menu" onClick={close}>
                {links(0, foldedCount)}
              </div>
            )}
          </Popover>
        </>
      )}
      {links(foldedCount).flatMap((link, index) => [<Icon key={`before ${index}`} name="right" />, link])}
    </nav>
  );
}
