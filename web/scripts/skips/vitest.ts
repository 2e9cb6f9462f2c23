import type { Reporter, TestModule } from "vitest/node";

import { skip } from "./skip";

/** Hands each skipped unit test to `scripts/skip`, and fails the run if that does. */
export default class SkipReporter implements Reporter {
  onTestRunEnd(modules: readonly TestModule[]): void {
    for (const test of modules.flatMap((module) => [...module.children.allTests()])) {
      const result = test.result();
      if (result.state === "skipped" && !skip(test.fullName, result.note)) process.exitCode = 1;
    }
  }
}
