import type { Frame } from "../api/types";
import { Swatch } from "../components/FunctionName";
import { useTheme } from "../view/theme";
import { changeColour, frameColour, runtimeWorkOf } from "./colours";

const KINDS = [
  ["kernel", "Kernel"],
  ["jit", "JIT"],
  ["unnamed", "No symbol"],
] as const;

/** A runtime's work is listed only where `frames` have it. */
export function KindLegend({ frames }: { frames: readonly Frame[] }) {
  const theme = useTheme();
  const modules = ["a", "b", "c", "d"].map((module) => frameColour({ name: "", module, kind: "function" }, theme));
  const work = [...new Set(frames.flatMap((frame) => runtimeWorkOf(frame) ?? []))];
  return (
    <ul className="legend" aria-label="Colours">
      <li>
        <Swatch
          colour={`conic-gradient(${modules.map((colour, index) => `${colour} 0 ${25 * (index + 1)}%`).join()})`}
        />
        By module
      </li>
      {KINDS.map(([kind, text]) => (
        <li key={kind}>
          <Swatch colour={frameColour({ name: "", module: "", kind }, theme)} />
          {text}
        </li>
      ))}
      {work.map(({ title, colour }) => (
        <li key={title}>
          <Swatch colour={colour} />
          {title}
        </li>
      ))}
    </ul>
  );
}

export function ChangeLegend() {
  const theme = useTheme();
  const ramp = [-1, -0.5, 0, 0.5, 1].map((strength) => changeColour(strength, theme));
  return (
    <p className="legend">
      Cheaper
      <span className="ramp" style={{ background: `linear-gradient(to right, ${ramp.join()})` }} />
      Costlier
    </p>
  );
}
