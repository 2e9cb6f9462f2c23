import { defineConfig } from "@playwright/test";

import { chromiumOptions } from "./tests/support/programs";

export default defineConfig({
  testDir: "tests",
  forbidOnly: true,
  // The tests share one server, and each that uploads does so to a service of its own.
  workers: 1,
  reporter: [["list"], ["./scripts/skips/playwright.ts"]],
  // Generous, so that a loaded machine is slow and not wrong.
  timeout: 180_000,
  expect: { timeout: 12_000 },
  use: { launchOptions: chromiumOptions(), viewport: { width: 1280, height: 720 }, timezoneId: "Asia/Kolkata" },
});
