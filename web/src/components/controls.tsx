import { type ComponentProps, type MouseEvent, useId } from "react";

import { changed } from "../view/changes";
import { hrefOf, navigate, useView } from "../view/navigation";
import type { View } from "../view/view";
import { Icon, type IconName } from "./Icon";

/** A link to the present view with `to` changed. */
export function Link({ to, ...props }: { to: Partial<View> } & ComponentProps<"a">) {
  const view = useView();
  function onClick(event: MouseEvent) {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    navigate(to);
  }
  return <a href={hrefOf(changed(view, to))} onClick={onClick} {...props} />;
}

export function IconButton({ icon, label, ...props }: { icon: IconName; label: string } & ComponentProps<"button">) {
  return (
    <button type="button" className="button quiet square" aria-label={label} title={label} {...props}>
      <Icon name={icon} />
    </button>
  );
}

interface Choice<Value> {
  label: string;
  value: Value;
  options: readonly (readonly [value: Value, text: string])[];
  onChange: (value: Value) => void;
}

/** A value that is not among the options, as from an old link, is shown all the same. */
export function Select<Value extends string>({ label, value, options, onChange }: Choice<Value>) {
  const id = useId();
  const all = options.some(([option]) => option === value) ? options : [[value, value] as const, ...options];
  return (
    <div className="select">
      <label htmlFor={id}>{label}</label>
      <select id={id} value={value} onChange={(event) => onChange(event.target.value as Value)}>
        {all.map(([option, text]) => (
          <option key={option} value={option}>
            {text}
          </option>
        ))}
      </select>
      <Icon name="down" />
    </div>
  );
}

export function Segments<Value extends string>({ label, value, options, onChange }: Choice<Value>) {
  return (
    <div className="segments" role="group" aria-label={label}>
      {options.map(([option, text]) => (
        <button key={option} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {text}
        </button>
      ))}
    </div>
  );
}

export function Checkbox(props: { label: string; checked: boolean; onChange: (checked: boolean) => void }) {
  return (
    <label className="checkbox">
      <input type="checkbox" checked={props.checked} onChange={(event) => props.onChange(event.target.checked)} />
      {props.label}
    </label>
  );
}
