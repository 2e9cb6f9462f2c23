import { useEffect, useState } from "react";

const PAUSE_MS = 250;

/** Follows `value` once it has stopped changing, so that typing does not send a request a letter. */
export function useSettled<Value>(value: Value): Value {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), PAUSE_MS);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}
