/** Writes the API's types from the server's OpenAPI document. With --check, fails if the committed ones differ. */
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";

import openapiTypes, { astToString } from "openapi-typescript";

import { SERVER_BINARY } from "../tests/support/programs";

const TYPES = new URL("../src/api/schema.ts", import.meta.url);
const HEADING = "// Generated from `flamekeep openapi` by `npm run api:generate`. Do not edit.\n\n";

const document = execFileSync(SERVER_BINARY, ["openapi"], { encoding: "utf8", maxBuffer: Infinity });
const types = HEADING + astToString(await openapiTypes(document, { alphabetize: true }));

if (!process.argv.includes("--check")) {
  writeFileSync(TYPES, types);
} else if (readFileSync(TYPES, "utf8") !== types) {
  console.error(
    "web/src/api/schema.ts differs from the server's API. Run `npm run api:generate` in web/ and commit it.",
  );
  process.exitCode = 1;
}
