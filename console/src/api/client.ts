import createClient from "openapi-fetch";
import { pick } from "@/text/language";
import { parseJson } from "./json";
import type { components, paths } from "./schema";

export type Shapes = components["schemas"];

/** Where the app is mounted, with no slash at the end. */
export const MOUNT = new URL(document.querySelector("base")?.href ?? location.origin).pathname.replace(/\/$/, "");

const TOKEN_KEY = `surefoot.token:${MOUNT}`;

export const token = {
  get: () => localStorage.getItem(TOKEN_KEY),
  set: (value: string) => localStorage.setItem(TOKEN_KEY, value),
  forget: () => localStorage.removeItem(TOKEN_KEY),
  /** When another tab signs in or out. */
  onChange: (then: () => void) => addEventListener("storage", ({ key }) => [TOKEN_KEY, null].includes(key) && then()),
};

/** `status` is 0 where no answer came. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    detail: string,
    readonly faults: string[] = [],
  ) {
    super(detail);
  }
}

/** Takes the token out of a sign-in link, so that it is not left in the address or the history. */
export function takeTokenFromLink(): boolean {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!given) return false;
  token.set(encodeURI(given));
  history.replaceState(history.state, "", location.pathname + location.search);
  return true;
}

/** Marks the keys that the console makes, which say nothing to a reader. */
export const OWN_KEY = "console:";

/** `randomUUID` is missing from a page that is served over plain HTTP by name. */
export const newKey = () =>
  OWN_KEY + Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) => part.toString(36)).join("");

/** For a request that starts or answers something: the server does it once, however often it arrives. */
export const keyed = (key: string) => ({ headers: { "Idempotency-Key": key } });

/** The key is the console's own, so its refusal means that a try whose reply was lost did arrive. */
function arrived(detail: string): string {
  const id = detail.match(/(?:run|batch) (\w+)/)?.[1] ?? "";
  return pick([
    `Your earlier try did arrive, before you changed it: see run ${id}. To send this one as well, try again.`,
    `修改之前的那次请求已经送达，见运行 ${id}。如果这一次也要发送，请再试一次。`,
  ]);
}

async function send(request: Request): Promise<Response> {
  const bearer = token.get();
  if (bearer) request.headers.set("Authorization", `Bearer ${bearer}`);
  const response = await fetch(request).catch((error: unknown) => {
    if (request.signal.aborted) throw error;
    throw new ApiError(0, pick(["The server cannot be reached.", "无法连接到服务器。"]));
  });
  if (!response.ok) {
    const problem: Partial<Shapes["Problem"]> = await response.json().catch(() => ({}));
    const detail = problem.detail ?? `HTTP ${response.status}`;
    const isOwnKey = request.headers.has("Idempotency-Key") && detail.endsWith("Use a new key.");
    throw new ApiError(response.status, isOwnKey ? arrived(detail) : detail, problem.faults);
  }
  response.json = async () => parseJson(await response.text());
  return response;
}

/** Typed by the server's OpenAPI document. A refusal throws an ApiError. */
export const api = createClient<paths>({ baseUrl: location.origin + MOUNT, fetch: send });

export async function bodyOf<T>(call: Promise<{ data?: T }>): Promise<T> {
  return (await call).data as T;
}

export type Page<Row> = { rows: Row[]; next: string | undefined };

export function nextCursor(response: Response): string | undefined {
  const query = response.headers.get("Link")?.match(/\?(.*)>; rel="next"/)?.[1];
  return new URLSearchParams(query).get("cursor") ?? undefined;
}

export async function pageOf<Row>(call: Promise<{ data?: Row[]; response: Response }>): Promise<Page<Row>> {
  const { data, response } = await call;
  return { rows: data ?? [], next: nextCursor(response) };
}
