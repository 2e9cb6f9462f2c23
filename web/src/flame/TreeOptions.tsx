import type { ReactNode } from "react";

import { Checkbox, Select } from "../components/controls";
import { Icon } from "../components/Icon";
import { Popover } from "../components/Popover";
import { navigate, useView } from "../view/navigation";
import { UNFOCUSED, type View } from "../view/view";

/** The parameters that shape a tree, as the API takes them. */
export function shapeOf({ inlined, group, invert, collapse_recursion }: View) {
  return { inlined, group, invert, collapse_recursion };
}

export function TreeOptions({ children }: { children?: ReactNode }) {
  const { inlined, group, invert, collapse_recursion } = useView();
  const inUse = [
    invert && "inverted",
    collapse_recursion && "no recursion",
    inlined === "fold" && "inlined folded",
    group !== "function" && `by ${group}`,
  ];
  return (
    <Popover
      label="How stacks are shown"
      className={`button ${inUse.some(Boolean) ? "in-use" : ""}`}
      button={
        <>
          <Icon name="sliders" />
          {["Stacks", inUse.filter(Boolean).join(", ")].filter(Boolean).join(": ")}
        </>
      }
    >
      {() => (
        <div className="form">
          <Select
            label="Group by"
            value={group}
            options={[
              ["function", "function"],
              ["module", "module"],
              ["package", "package"],
              ["process", "process"],
            ]}
            onChange={(group) => navigate({ group, function: "", module: "", ...UNFOCUSED })}
          />
          <Checkbox
            label="Invert: leaves first"
            checked={invert}
            onChange={(invert) => navigate({ invert, function: "", module: "", ...UNFOCUSED })}
          />
          <Checkbox
            label="Collapse recursion"
            checked={collapse_recursion}
            onChange={(collapse_recursion) => navigate({ collapse_recursion, ...UNFOCUSED })}
          />
          <Checkbox
            label="Fold inlined calls into their callers"
            checked={inlined === "fold"}
            onChange={(isFolded) => navigate({ inlined: isFolded ? "fold" : "show", ...UNFOCUSED })}
          />
          {children}
        </div>
      )}
    </Popover>
  );
}
