import { useEffect } from "react";

import { IconPopover } from "../components/Popover";
import { Figures } from "../components/QualityLine";

const KEYS = [
  ["Search", "/"],
  ["Next or previous match", "Enter, Shift+Enter"],
  ["Move between frames or rows", "Arrow keys"],
  ["Zoom in on a frame", "Enter or click"],
  ["Zoom out one level", "Backspace"],
  ["Zoom out fully", "Escape"],
  ["Callers and callees of a frame", "F or Alt+click"],
] as const;

export function Shortcuts() {
  useEffect(() => {
    function focusSearch(event: KeyboardEvent) {
      const search = document.querySelector<HTMLInputElement>("[role=search] input");
      if (event.key !== "/" || event.target instanceof HTMLInputElement || !search) return;
      event.preventDefault();
      search.focus();
      search.select();
    }
    addEventListener("keydown", focusSearch);
    return () => removeEventListener("keydown", focusSearch);
  }, []);
  return (
    <IconPopover icon="keyboard" label="Keyboard shortcuts">
      {() => (
        <div className="prose">
          <Figures rows={KEYS} />
        </div>
      )}
    </IconPopover>
  );
}
