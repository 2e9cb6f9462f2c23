import type { Frame } from "../api/types";
import { frameColour } from "../flame/colours";
import { shortName } from "../flame/labels";
import { useTheme } from "../view/theme";

/** Longer names lose their outer scopes, since a table would cut off the telling end. A package keeps them. */
const MAX_WHOLE_LENGTH = 18;

export function FunctionName({ frame }: { frame: Frame }) {
  const theme = useTheme();
  return (
    <span className="function-name" title={[frame.name, frame.module].filter(Boolean).join("\n")}>
      <Swatch colour={frameColour(frame, theme)} />
      <span className="ellipsis">
        {frame.name.length > MAX_WHOLE_LENGTH && frame.name !== frame.module ? shortName(frame.name) : frame.name}
        {frame.module !== frame.name && <span className="muted"> {frame.module}</span>}
      </span>
    </span>
  );
}

export function Swatch({ colour }: { colour: string }) {
  return <span className="swatch" style={{ background: colour }} />;
}
