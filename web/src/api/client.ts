import { atSnapshot } from "../view/snapshot";
import { rememberSession } from "./session";
import type { Answer, Capture, CaptureRequest, Params, Receipt, Route } from "./types";

export class ApiError extends Error {
  /** Zero where no answer came. */
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** Relative, so that it holds under a path prefix. Empty parameters are left out, and `now` is the snapshot's. */
export function apiUrl<Name extends Route>(route: Name, params: Params<Name>): string {
  const entries = Object.entries(atSnapshot(params) as Record<string, string | number | boolean | null | undefined>);
  const given = entries.filter(([, value]) => value != null && value !== "");
  return `api/v1/${route}?${new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString()}`;
}

export async function get<Name extends Route>(
  route: Name,
  params: Params<Name>,
  signal: AbortSignal,
): Promise<Answer<Name>> {
  return (await (await send(apiUrl(route, params), { signal })).json()) as Answer<Name>;
}

/** The server answers with a cookie, so the page keeps no secret. */
export async function signIn(token: string): Promise<void> {
  const headers = { "Content-Type": "application/json" };
  await send("api/v1/session", { method: "POST", headers, body: JSON.stringify({ token }) });
  rememberSession(true);
}

export async function signOut(): Promise<void> {
  await send("api/v1/session", { method: "DELETE" });
  rememberSession(false);
}

export async function startCapture(request: Partial<CaptureRequest>): Promise<Capture> {
  const headers = { "Content-Type": "application/json" };
  const response = await send("api/v1/captures", { method: "POST", headers, body: JSON.stringify(request) });
  return (await response.json()) as Capture;
}

export async function deleteCapture(id: string): Promise<void> {
  await send(apiUrl("captures", { id }), { method: "DELETE" });
}

export async function setDismissed(ids: readonly string[], isDismissed: boolean): Promise<void> {
  const query = new URLSearchParams(ids.map((id) => ["id", id]));
  await send(`api/v1/findings/dismissed?${query.toString()}`, { method: isDismissed ? "POST" : "DELETE" });
}

async function send(url: string, init: RequestInit): Promise<Response> {
  const response = await fetch(url, init).catch(() => {
    throw errorOf(0, "");
  });
  if (!response.ok) throw errorOf(response.status, await response.text());
  return response;
}

interface Upload {
  file: File;
  service: string;
  labels: Record<string, string>;
  onProgress: (fractionSent: number) => void;
  signal: AbortSignal;
}

/** Uses XMLHttpRequest because fetch cannot report how much it has sent. */
export function upload({ file, service, labels, onProgress, signal }: Upload): Promise<Receipt> {
  const query = new URLSearchParams({ service });
  for (const [name, value] of Object.entries(labels)) query.append("label", `${name}=${value}`);
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", `api/v1/profiles?${query.toString()}`);
    request.setRequestHeader("Content-Type", "application/octet-stream");
    request.upload.onprogress = (event) => onProgress(event.total > 0 ? event.loaded / event.total : 1);
    request.onloadend = () => {
      const body = request.status === 200 ? parseJson(request.responseText) : undefined;
      if (body) resolve(body as Receipt);
      else reject(errorOf(request.status, request.responseText));
    };
    signal.addEventListener("abort", () => request.abort());
    request.send(file);
  });
}

function errorOf(status: number, body: string): ApiError {
  // A proxy in front of the server answers in a shape of its own.
  const message = (parseJson(body) as { error?: { message?: unknown } } | null | undefined)?.error?.message;
  if (typeof message === "string") return new ApiError(status, message);
  return new ApiError(status, status === 0 ? "The server did not answer" : `The request failed with status ${status}`);
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
