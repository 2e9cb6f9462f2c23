import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { expect, type Page } from "@playwright/test";

import { expectAccessible, open, parameter, test } from "./support/fixtures";
import { SERVER_BINARY } from "./support/programs";
import { MARKUP, upload } from "./support/seed";

let folder = "";
test.beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), "flamekeep-code-"));
  cpSync(join(import.meta.dirname, "../../server/tests/programs"), folder, { recursive: true });
});
test.afterEach(() => rmSync(folder, { recursive: true }));

function shell(script: string): string {
  const env = { PATH: process.env.PATH, SERVER_BINARY, MARKUP };
  return execFileSync("sh", ["-ec", `flamekeep() { "$SERVER_BINARY" "$@"; }; ${script}`], { cwd: folder, env })
    .toString()
    .trim();
}

/** Builds `shop` anew, and uploads a profile of it from hosts that had no symbols. It is long before the others' data. */
async function profileStripped(server: string, service: string) {
  const id = Buffer.from(service).toString("hex");
  shell(
    `sed -i "2a // $(printf %s "$MARKUP" | sed 's/&/\\\\&/g')" tax.h; cc -O1 -g -Wl,--build-id=0x${id} -o shop shop.c`,
  );
  const listing = (name: string) => shell(`objdump --no-show-raw-insn --disassemble=${name} shop | grep -P ':\\t'`);
  const address = (line = "") => line.split(":")[0]?.trim() ?? "";
  const cart = listing("price_cart").split("\n");
  const [entry, multiply] = [address(cart[0]), address(cart.find((line) => line.includes("435")))];
  const discount = address(listing("discount"));
  const frame = (start: string) => `shop\`shop+0x${start}\`u\`o${start}\`b${id}`;
  const start = Date.now() - 86_400_000;
  const body = `# flamekeep 1
# profile ${service}
# type nanoseconds cpu
# window ${start} ${start + 10_000}
# quality unnamed_weight=1000000000
\`worker\`t;${frame(entry)} 80 800000000
\`janitor\`t;${frame(entry)};${frame(discount)} 20 200000000
# code ${id} skid shop\`worker
# at ${entry} 20 200000000
# at ${multiply} 60 600000000
# code ${id} skid shop\`janitor
# at ${discount} 20 200000000
# end`;
  expect((await fetch(`${server}/api/v1/profiles`, { method: "POST", body })).status).toBe(200);
  return { id, entry: `0x${entry}`, multiply: `0x${multiply}` };
}

function rowsOf(page: Page, name: string) {
  return page.getByRole("table", { name, exact: true }).locator("tbody tr");
}

test("the command beside a missing module names its frames", async ({ page, server }) => {
  const { id, entry } = await profileStripped(server.url, "stripped");
  await open(page, { view: "code", service: "stripped" });
  await expect(page.getByRole("heading", { name: `shop+${entry}` })).toBeVisible();
  await expect(page.getByRole("region", { name: "What is missing" })).toContainText("is not in the symbol store");

  await open(page, { view: "explore", service: "stripped" });
  await page.getByRole("link", { name: "Missing symbols" }).click();
  const missing = rowsOf(page, "Missing symbols");
  await expect(missing).toHaveText([new RegExp(`^shop${id}1 s100%100%stripped`)]);
  await expectAccessible(page);
  shell("mkdir -p path/to/unstripped; mv shop path/to/unstripped");
  shell(await missing.locator("code").innerText());

  await expect(page.getByText("No frame in this range lacks a name.")).toBeVisible({ timeout: 60_000 });
  await expect(rowsOf(page, "Stored builds").filter({ hasText: id })).toContainText("code, names, lines");
  await page.getByRole("link", { name: "Code", exact: true }).click();
  await expect(rowsOf(page, "Source").filter({ hasText: "75.0%" }).last()).toHaveText("75.0%2");
  const lacking = page.getByRole("region", { name: "What is missing" });
  await expect(lacking).toContainText("--sources");
  shell(await lacking.locator("code").innerText());
  await expect(page.getByText("price * 1077")).toBeVisible({ timeout: 60_000 });
  await expect(lacking).toBeHidden();
});

test("a function leads to its lines and instructions, which lead to each other", async ({ page, server }) => {
  const { multiply } = await profileStripped(server.url, "annotated");
  shell(`flamekeep symbols upload --server ${server.url} --sources . shop`);
  await open(page, { view: "explore", service: "annotated", function: "price_cart", module: "shop" });
  await page.getByRole("link", { name: "Source and assembly" }).click();
  const [lines, instructions] = [rowsOf(page, "Source"), rowsOf(page, "Instructions")];
  const marked = page.locator(".code .current");
  await expect(page.getByText("800 ms of its own · 80.0% of all")).toBeVisible();
  await expect(page.getByText("Samples may have skidded")).toBeVisible();
  await expect(instructions.filter({ hasText: multiply }).first()).toContainText(/^75\.0%.*tax\.h:2/);
  await expect(lines.filter({ hasText: MARKUP })).toHaveCount(1);

  await lines.filter({ hasText: "price * 1077" }).getByRole("link").click();
  await expect(marked.filter({ hasText: "435" })).toHaveCount(1);
  await marked.filter({ hasText: "435" }).getByRole("link").click();
  expect(parameter(page, "at")).toBe(multiply);
  await expect(marked).toHaveText([/the call that is inlined/, /price \* 1077/, /435/]);

  const jump = page.getByRole("button", { name: /^Follow the jump/ }).first();
  const target = (await jump.getAttribute("aria-label"))?.split(" ").at(-1) ?? "";
  await jump.click();
  await expect(marked.last()).toContainText(`▸ ${target}`);

  await page.setViewportSize({ width: 1024, height: 640 });
  for (const colorScheme of ["light", "dark"] as const) {
    await page.emulateMedia({ colorScheme });
    await expectAccessible(page);
  }
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(1024);

  await page.getByLabel("Process").selectOption("janitor");
  await expect(rowsOf(page, "Functions")).toHaveText([/^discount shop20\.0%$/]);
  await expect(page.getByRole("heading", { name: "discount" })).toBeVisible();
  await expect(instructions.first()).toContainText(/^100%/);
});

test("no command is offered for the vDSO, which has no file", async ({ page, server }) => {
  const start = Math.floor(Date.now() / 1000) - 86_400;
  await upload(server.url, [{ service: "clock", start, stacks: { "main;[vdso]`[vdso]+0x7a0`u`o7a0`babcd": 1 } }]);
  await open(page, { view: "symbols", service: "clock" });
  await expect(rowsOf(page, "Missing symbols")).toHaveText([/^\[vdso\]abcd.*Nothing to upload/]);
});
