import { Swatch } from "../components/FunctionName";
import { useTheme } from "../view/theme";
import { changeColour, frameColour } from "./colours";

const KINDS = [
  ["kernel", "Kernel"],
  ["jit", "JIT"],
  ["unnamed", "No symbol"],
] as const;

export function KindLegend() {
  const theme = useTheme();
  const modules = ["a", "b", "c", "d"].map((module) => frameColour({ name: "", module, kind: "function" }, theme));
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
