// Calling the service. The key goes in a header, which no other site can make a browser send.

import { session, setSession } from "./session.js";

const UNREACHABLE =
  "The service did not answer. Check your connection, or wait for it to start again.";
const ENDED = "Your session has ended, or your token was revoked. Sign in again.";

export class ApiError extends Error {
  /** `status` is 0 if there was no answer. */
  constructor(status, message) {
    super(message);
    this.status = status;
    this.isFinal = [403, 404, 410, 422].includes(status); // Asking again would change nothing.
  }
}

/** Resolves to a successful response. Paths are relative, so the service may sit under a prefix. */
export async function request(path, { body, token, ...options } = {}) {
  const key = token ?? session()?.key;
  const headers = {
    Authorization: `Bearer ${key}`,
    ...(body && { "Content-Type": "application/json" }),
  };
  let response;
  try {
    response = await fetch(path, {
      ...options,
      headers,
      body: body && JSON.stringify(body),
      cache: "no-store",
    });
  } catch (error) {
    throw error.name === "AbortError" ? error : new ApiError(0, UNREACHABLE);
  }
  if (response.ok) return response;
  if (response.status === 401 && !token && key && key === session()?.key) setSession(null, ENDED);
  const { detail } = await response.json().catch(() => ({}));
  if (typeof detail === "string") throw new ApiError(response.status, detail);
  if (response.status >= 502) throw new ApiError(0, UNREACHABLE); // A proxy has answered for it.
  throw new ApiError(response.status, `The service answered with status ${response.status}.`);
}

async function call(method, path, options) {
  const response = await request(path, { ...options, method });
  return response.status === 204 ? null : response.json();
}

export const get = (path, options) => call("GET", path, options);
export const post = (path, body, options) => call("POST", path, { ...options, body });
export const remove = (path, options) => call("DELETE", path, options);

/** A path with a query. Empty values are left out, and a list repeats its name. */
export function withQuery(path, values) {
  const pairs = Object.entries(values).flatMap(([name, value]) =>
    [value].flat().map((one) => [name, one]),
  );
  const query = new URLSearchParams(
    pairs.filter(([, value]) => value != null && value !== ""),
  ).toString();
  return query ? `${path}?${query}` : path;
}

/** Every page of a short list, such as the banks. */
export async function getAll(path, options) {
  const results = [];
  for (let after; after !== null;) {
    const page = await get(withQuery(path, { limit: 200, after }), options);
    results.push(...page.results);
    after = page.next;
  }
  return results;
}
