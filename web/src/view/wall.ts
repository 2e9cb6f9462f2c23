import { parseMatchers, withoutLabel, writeMatchers } from "./matchers";
import { UNFOCUSED, type View } from "./view";

/** The type that has all of each thread's time, and its label that says what the thread was doing. */
export const WALL = "wall";
export const STATE = "state";
export const IDLE = "idle";

/** Idle threads would drown the picture, so they are left out unless the view or its matchers ask for them. */
export function wallMatch({ match, idle }: View): string {
  const matchers = parseMatchers(match);
  if (idle || !matchers || matchers.some(({ name, operator }) => name === STATE && operator.startsWith("="))) {
    return match;
  }
  return writeMatchers([...matchers, { name: STATE, operator: "!=", value: IDLE }]);
}

/** The same selection in another type. Only `wall` has states. */
export function changeOfType(view: View, from: string, type: string): Partial<View> {
  if (type === WALL) return { type, by: view.by || STATE, ...UNFOCUSED };
  if (from !== WALL) return { type, ...UNFOCUSED };
  return {
    type,
    match: withoutLabel(view.match, STATE),
    by: view.by === STATE ? "" : view.by,
    idle: false,
    ...UNFOCUSED,
  };
}
