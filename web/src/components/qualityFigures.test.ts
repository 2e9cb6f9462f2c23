import { expect, test } from "vitest";

import type { Summary } from "../api/types";
import { qualityFigures } from "./qualityFigures";

function figuresOf(changes: Partial<Summary["quality"]>) {
  const quality = {
    ...{ profiles: 1, hosts: 1, duration_ms: 10_000, charged_ns: 0, charged_weight: 0, statement: "" },
    ...{ lost_samples: 0, throttles: 0, truncated_weight: 0, unnamed_weight: 0, estimated_weight: 0 },
    ...{ thinned_weight: 0, other_weight: 0, ...changes },
  };
  const range = { from: 0, to: 10, resolution_seconds: 10 };
  return new Map(
    qualityFigures({
      quality,
      range,
      total: { samples: 8, weight: 800 },
      type: "cpu",
      unit: "nanoseconds",
      aggregation: "sum",
    }),
  );
}

test("the thinned weight is a share of the total", () => {
  expect(figuresOf({ thinned_weight: 200 }).get("In rare stacks that are thinned")).toBe("25.0%");
  expect(figuresOf({}).get("In rare stacks that are thinned")).toBe("0%");
});

test("[other] is listed only for data that has it", () => {
  expect(figuresOf({ other_weight: 80 }).get("Stored under [other]")).toBe("10.0%");
  expect(figuresOf({}).get("Stored under [other]")).toBe(false);
});
