import type { paths } from "./schema";

type Getter<Path> = Path extends keyof paths ? paths[Path]["get"] : never;
type Json<Operation> = Operation extends { responses: { 200: { content: { "application/json": infer Body } } } }
  ? Body
  : never;

export type Route = keyof paths extends infer Path ? (Path extends `/api/v1/${infer Name}` ? Name : never) : never;
export type Answer<Name extends Route> = Json<Getter<`/api/v1/${Name}`>>;
type QueryOf<Operation> = Operation extends { parameters: { query?: infer Query } } ? NonNullable<Query> : never;
export type Params<Name extends Route> = [QueryOf<Getter<`/api/v1/${Name}`>>] extends [never]
  ? Record<string, never>
  : QueryOf<Getter<`/api/v1/${Name}`>>;

export type Receipt = Json<paths["/api/v1/profiles"]["post"]>;
export type Grant = NonNullable<Answer<"session">["grant"]>;
export type CorePrice = NonNullable<Answer<"price">["core"]>;
export type Service = Answer<"services">["services"][number];
export type Label = Answer<"labels">["labels"][number];
export type Collector = Answer<"collectors">["collectors"][number];

/** What every answer about a selection says of it. */
export type Summary = Omit<Answer<"top">, "functions">;
export type Unit = Summary["unit"];
export type Frame = Answer<"flamegraph">["frames"][number];
export type TopFunction = Answer<"top">["functions"][number];

export type Finding = Answer<"findings">["findings"][number];

export type CounterReading = Answer<"counters">["readings"][number];
export type Capture = Answer<"captures">["captures"][number];
export type CaptureRequest = paths["/api/v1/captures"]["post"]["requestBody"]["content"]["application/json"];

export type Comparison = Answer<"compare">;
export type Verdict = Comparison["verdict"];
export type FunctionChange = Comparison["functions"][number];
export type Estimate = FunctionChange["change"];
export type Deployment = Answer<"deployments">["deployments"][number];
export type VerdictSummary = NonNullable<Deployment["comparison"]>;
