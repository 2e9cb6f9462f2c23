import { Link } from "../components/controls";
import { Icon } from "../components/Icon";
import { Popover } from "../components/Popover";
import type { View } from "../view/view";
import { shortName } from "./labels";
import type { FramePath } from "./tree";

/** Deeper paths fold their start into a menu. */
const SHOWN_STEPS = 3;

interface Props {
  /** What the graph shows before any zoom. */
  root: string;
  path: FramePath;
  /** The change of view that focuses a path. */
  to: (path: FramePath) => Partial<View>;
}

/** The way back from a focused frame. */
export function Trail({ root, path, to }: Props) {
  const steps = path.map(({ name }, index) => (
    <Link
      key={index}
      to={to(path.slice(0, index + 1))}
      title={name}
      aria-current={index === path.length - 1 ? "location" : undefined}
    >
      {shortName(name)}
    </Link>
  ));
  const folded = steps.slice(0, -SHOWN_STEPS);
  return (
    <nav className="trail" aria-label={`Zoom trail: ${root}`}>
      <Link to={to([])} aria-current={path.length === 0 ? "location" : undefined}>
        {root}
      </Link>
      {folded.length > 0 && (
        <>
          <Icon name="right" />
          <Popover label="Earlier callers" className="trail-more" button={`${folded.length} more`}>
            {(close) => (
              <div className="menu" onClick={close}>
                {folded}
              </div>
            )}
          </Popover>
        </>
      )}
      {steps.slice(-SHOWN_STEPS).flatMap((step, index) => [<Icon key={`before ${index}`} name="right" />, step])}
    </nav>
  );
}
