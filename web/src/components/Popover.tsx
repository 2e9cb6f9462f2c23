import { type ReactNode, useId, useRef, useState } from "react";

import { Icon, type IconName } from "./Icon";

const GAP_CSS_PX = 6;

interface Props {
  button: ReactNode;
  label: string;
  className?: string;
  children: (close: () => void) => ReactNode;
}

/** The browser's own popover gives Escape, a click outside, the order of focus and a layer above everything. */
export function Popover({ button, label, className = "button", children }: Props) {
  const id = useId();
  const trigger = useRef<HTMLButtonElement>(null);
  const [place, setPlace] = useState<Partial<Record<"top" | "bottom" | "left" | "right", number>>>();

  function placeBesideTrigger() {
    const box = trigger.current?.getBoundingClientRect() ?? new DOMRect();
    const { clientWidth, clientHeight } = document.documentElement;
    return {
      ...(box.top < clientHeight * 0.6
        ? { top: box.bottom + GAP_CSS_PX }
        : { bottom: clientHeight - box.top + GAP_CSS_PX }),
      ...(box.left < clientWidth / 2 ? { left: box.left } : { right: clientWidth - box.right }),
    };
  }

  return (
    <>
      <button ref={trigger} type="button" className={className} popoverTarget={id} title={label}>
        {button}
      </button>
      <div
        id={id}
        popover="auto"
        role="dialog"
        aria-label={label}
        className="popover"
        style={place}
        onBeforeToggle={(event) => setPlace(event.newState === "open" ? placeBesideTrigger() : undefined)}
      >
        {place && children(() => document.getElementById(id)?.hidePopover())}
      </div>
    </>
  );
}

/** Opened by a button that shows only an icon. */
export function IconPopover({ icon, label, children }: { icon: IconName } & Pick<Props, "label" | "children">) {
  const button = (
    <>
      <Icon name={icon} />
      <span className="visually-hidden">{label}</span>
    </>
  );
  return (
    <Popover label={label} className="button quiet square" button={button}>
      {children}
    </Popover>
  );
}
