import { useState } from "react";

import { toLocalInput } from "../format/time";
import { describeRange, nowSeconds, PRESETS, rangeOf, spanOf, type TimeRange, widened } from "../view/range";
import { IconButton } from "./controls";
import { Icon } from "./Icon";
import { Popover } from "./Popover";

interface Props {
  label: string;
  range: TimeRange;
  onChange: (range: TimeRange) => void;
}

export function RangePicker({ label, range, onChange }: Props) {
  const text = describeRange(range, nowSeconds());
  function widen() {
    const span = spanOf(range, nowSeconds());
    if (span) onChange(widened(span, nowSeconds()));
  }
  return (
    <div className="range-picker">
      <Popover
        label={label}
        button={
          <>
            <Icon name="clock" />
            <span className="visually-hidden">{label}: </span>
            {text}
          </>
        }
      >
        {(close) => (
          <RangeForm
            range={range}
            onChange={(chosen) => {
              close();
              onChange(chosen);
            }}
          />
        )}
      </Popover>
      <IconButton icon="widen" label={`Widen the ${label.toLowerCase()}`} className="button square" onClick={widen} />
    </div>
  );
}

function RangeForm({ range, onChange }: Omit<Props, "label">) {
  const [now] = useState(nowSeconds);
  const span = spanOf(range, now) ?? { from: now - 3600, to: now };
  const [from, setFrom] = useState(toLocalInput(span.from));
  const [to, setTo] = useState(toLocalInput(span.to));
  const typed = { from: Date.parse(from) / 1000, to: Date.parse(to) / 1000 };
  return (
    <div className="range-form">
      <div className="menu">
        {PRESETS.map((preset) => (
          <button key={preset.from} type="button" onClick={() => onChange(preset)}>
            {describeRange(preset, now)}
          </button>
        ))}
      </div>
      <form
        className="form"
        onSubmit={(event) => {
          event.preventDefault();
          onChange(rangeOf(typed));
        }}
      >
        <label>
          From
          <input
            type="datetime-local"
            step={1}
            required
            value={from}
            onChange={(event) => setFrom(event.target.value)}
          />
        </label>
        <label>
          To
          <input type="datetime-local" step={1} required value={to} onChange={(event) => setTo(event.target.value)} />
        </label>
        <p className="muted" role="status">
          {typed.from >= typed.to
            ? "The end must come after the start."
            : `Times are in ${Intl.DateTimeFormat().resolvedOptions().timeZone}.`}
        </p>
        <button className="button primary" disabled={!(typed.from < typed.to)}>
          Apply
        </button>
      </form>
    </div>
  );
}
