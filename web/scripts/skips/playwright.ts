import type { FullResult, Reporter, TestCase, TestResult } from "@playwright/test/reporter";

import { skip } from "./skip";

/** Hands each skipped browser test to `scripts/skip`, and fails the run if that does. */
export default class SkipReporter implements Reporter {
  private hasFailed = false;

  onTestEnd(test: TestCase, result: TestResult): void {
    if (result.status !== "skipped") return;
    const need = result.annotations.find(({ type }) => type === "skip")?.description;
    if (!skip(test.title, need)) this.hasFailed = true;
  }

  onEnd({ status }: FullResult): Promise<Pick<FullResult, "status">> {
    return Promise.resolve({ status: this.hasFailed ? "failed" : status });
  }
}
