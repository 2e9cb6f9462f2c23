import { type ReactNode, useLayoutEffect, useRef } from "react";
import { createPortal } from "react-dom";

const OFFSET_CSS_PX = 14;

/** A point in the browser's window. */
export interface ClientPoint {
  clientX: number;
  clientY: number;
}

/** Stays beside a point, on whichever side has room. */
export function Tooltip({ at, children }: { at: ClientPoint; children: ReactNode }) {
  const ref = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const tooltip = ref.current;
    if (!tooltip) return;
    const place = (point: number, size: number, room: number) =>
      point + size + 2 * OFFSET_CSS_PX <= room ? point + OFFSET_CSS_PX : Math.max(0, point - OFFSET_CSS_PX - size);
    const x = place(at.clientX, tooltip.offsetWidth, innerWidth);
    const y = place(at.clientY, tooltip.offsetHeight, innerHeight);
    tooltip.style.transform = `translate(${Math.round(x)}px, ${Math.round(y)}px)`;
  });
  return createPortal(
    <div ref={ref} className="tooltip" role="tooltip">
      {children}
    </div>,
    document.querySelector("main") ?? document.body,
  );
}
