import { spawnSync } from "node:child_process";
import { join } from "node:path";

const SCRIPT = join(import.meta.dirname, "../../../scripts/skip");

/** Says that a test was skipped for lack of `need`, and returns whether the run allows that. */
export function skip(test: string, need = "something that it does not name"): boolean {
  return spawnSync(SCRIPT, [test, need], { stdio: "inherit" }).status === 0;
}
