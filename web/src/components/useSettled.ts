import { useEffect, useState } from "react";

const PAUSE_MS = 250;

/** Follows `value` once it has stopped changing, so that typing does not send a request a letter. */
export function useSettled<Value>(value: Value, pauseMs = PAUSE_MS): Value {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), pauseMs);
    return () => clearTimeout(timer);
  }, [value, pauseMs]);
  return settled;
}
