// Talks to the relay. The token travels in a header, never in a cookie: cookies ignore ports.

import { queryString } from "./links.js";

// Relays behind one proxy differ only in their path.
const TOKEN_KEY = `relaylab-token:${location.pathname}`;

export class ApiError extends Error {
  /** @param {string} message @param {number} status 0 when the relay did not answer. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const storedToken = () => sessionStorage.getItem(TOKEN_KEY) || localStorage.getItem(TOKEN_KEY);

/**
 * Keeps a token, if the relay accepts it.
 * @param {string} token @param {boolean} beyondThisTab @returns {Promise<Identity>}
 */
export async function signIn(token, beyondThisTab) {
  if (!/^[ -~]+$/.test(token)) throw new ApiError("that is not a token; copy it again, with nothing around it", 0);
  const me = await (await request("GET", "identity", { token })).json();
  (beyondThisTab ? localStorage : sessionStorage).setItem(TOKEN_KEY, token);
  return me;
}

export function signOut() {
  [sessionStorage, localStorage].forEach((storage) => storage.removeItem(TOKEN_KEY));
  location.reload();
}

/**
 * @param {string} method @param {string} path Below `api/v1/`.
 * @param {{body?: unknown, token?: string}} options
 */
export async function request(method, path, { body, token } = {}) {
  const headers = { Authorization: `Bearer ${token || storedToken()}`, "Content-Type": "application/json" };
  const response = await fetch(`api/v1/${path}`, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new ApiError("the relay does not answer; check that it is running, and try again", 0);
  });
  if (response.ok) return response;
  if (response.status === 401 && !token) signOut();
  const problem = await response.json().catch(() => ({}));
  throw new ApiError(problem.message || `the relay or its proxy answered ${response.status}`, response.status);
}

/** @param {string} path @param {Params} params @returns {Promise<any>} */
export async function get(path, params = {}) {
  return (await request("GET", path + queryString(params))).json();
}

/** @param {string} method @param {string} path @param {unknown} [body] @returns {Promise<any>} */
export async function send(method, path, body) {
  return (await request(method, path, { body })).json();
}

/** Makes a request safe to repeat. `crypto.randomUUID` is missing over plain HTTP. */
export function randomKey() {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** @param {Identity} me @param {"admin" | "tester"} role */
export const may = (me, role) => me.role === "admin" || me.role === role;
