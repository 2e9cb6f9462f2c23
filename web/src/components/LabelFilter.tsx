import { type KeyboardEvent, useId, useState } from "react";

import { useApi } from "../api/useApi";
import { suggest, type Suggestion } from "../view/completion";
import { parseMatchers, parseTyped, withMatchers, withoutLabel, writeMatchers } from "../view/matchers";
import type { Selection } from "../view/selection";
import { IconButton } from "./controls";
import { Icon } from "./Icon";

interface Props {
  label: string;
  /** Its `match` is what is edited, and the rest says whose labels to offer. */
  selection: Selection;
  onChange: (match: string) => void;
}

export function LabelFilter({ label, selection, onChange }: Props) {
  const listId = useId();
  const [text, setText] = useState("");
  const [isOpen, setOpen] = useState(false);
  const [active, setActive] = useState(0);
  // A label's other values are offered too, since a second one means either.
  const match = withoutLabel(selection.match, parseTyped(text)?.at(-1)?.name ?? "");
  const labels = useApi("labels", { ...selection, match }, { enabled: isOpen });
  const matchers = parseMatchers(selection.match);
  const suggestions = isOpen ? suggest(text, labels.data?.labels ?? []) : [];

  function edit(newText: string, staysOpen = true) {
    setText(newText);
    setActive(0);
    setOpen(staysOpen);
  }

  function accept({ text, matchers: added }: Suggestion) {
    edit(added ? "" : text, !added);
    if (added) onChange(writeMatchers(withMatchers(matchers ?? [], added)));
  }

  function onKeyDown(event: KeyboardEvent) {
    const chosen = suggestions[active];
    // A whole selector, as pasted from a script or a dashboard.
    const pasted = text.trimStart().startsWith("{");
    if (event.key === "ArrowDown" && !isOpen) setOpen(true);
    else if (event.key === "ArrowDown") setActive(Math.min(active + 1, suggestions.length - 1));
    else if (event.key === "ArrowUp") setActive(Math.max(active - 1, 0));
    else if (event.key === "Enter" && pasted) {
      const whole = parseMatchers(text) ?? parseTyped(text);
      onChange(whole ? writeMatchers(withMatchers([], whole)) : text.trim());
      edit("", false);
    } else if (event.key === "Enter" && chosen) accept(chosen);
    else if (event.key === "Escape") edit("", false);
    else if (event.key === "Backspace" && text === "") onChange(writeMatchers(matchers?.slice(0, -1) ?? []));
    else return;
    event.preventDefault();
  }

  const chips = matchers?.map(({ name, operator, value }) => `${name} ${operator} ${value || '""'}`) ?? [
    selection.match,
  ];
  return (
    <div className="label-filter">
      <Icon name="filter" />
      {chips.map((chip, index) => (
        <span key={index} className="chip">
          <span className="ellipsis">{chip}</span>
          <IconButton
            icon="close"
            label={`Remove ${chip}`}
            className="chip-remove"
            onClick={() => onChange(writeMatchers(matchers?.toSpliced(index, 1) ?? []))}
          />
        </span>
      ))}
      <input
        role="combobox"
        aria-label={label}
        aria-autocomplete="list"
        aria-expanded={suggestions.length > 0}
        aria-controls={listId}
        aria-activedescendant={suggestions[active] && `${listId}-${active}`}
        placeholder={chips.length === 0 ? label : ""}
        spellCheck={false}
        autoComplete="off"
        value={text}
        onChange={(event) => edit(event.target.value)}
        onClick={() => setOpen(true)}
        onFocus={() => setOpen(true)}
        onBlur={() => setOpen(false)}
        onKeyDown={onKeyDown}
      />
      <ul id={listId} role="listbox" aria-label="Suggestions" className="suggestions" hidden={suggestions.length === 0}>
        {suggestions.map((suggestion, index) => (
          <li
            key={suggestion.text}
            id={`${listId}-${index}`}
            role="option"
            aria-selected={index === active}
            ref={index === active ? scrollIntoView : undefined}
            // Not a click, which would come after the input had lost focus and closed the list.
            onMouseDown={(event) => {
              event.preventDefault();
              accept(suggestion);
            }}
          >
            <span className="ellipsis">{suggestion.text}</span>
            <span className="muted ellipsis">{suggestion.note}</span>
          </li>
        ))}
      </ul>
    </div>
  );
}

function scrollIntoView(item: HTMLElement | null): void {
  item?.scrollIntoView({ block: "nearest" });
}
