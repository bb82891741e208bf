// Numbers, times and logs as people read them.

import { h } from "./dom.js";

const NUMBERS = new Intl.NumberFormat("en");
const MOMENTS = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** @param {number} value */
export const number = (value) => NUMBERS.format(value);

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number | undefined} ms */
export function duration(ms) {
  if (ms === undefined) return "";
  if (ms < 1000) return `${ms.toFixed(ms < 10 ? 1 : 0)} ms`;
  if (ms < 60000) return `${(ms / 1000).toFixed(1)} s`;
  const minutes = Math.floor(ms / 60000);
  if (minutes < 60) return `${minutes}m ${Math.floor(ms / 1000) % 60}s`;
  return `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10));
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

/** @param {string} timestamp */
export function when(timestamp) {
  const moment = new Date(timestamp), exact = MOMENTS.format(moment);
  const minutes = Math.trunc((Date.now() - moment.getTime()) / 60000), apart = Math.abs(minutes);
  const span = apart < 60 ? `${apart} min` : `${Math.floor(apart / 60)} h`;
  const near = minutes === 0 ? "just now" : minutes > 0 ? `${span} ago` : `in ${span}`;
  const datetime = `${moment.toISOString().slice(0, 16)}Z`;
  return h("time", { datetime, title: exact }, apart < 24 * 60 ? near : exact);
}

/**
 * A log or a message as text, without a terminal's colour codes.
 * @param {string | {base64: string}} log
 */
export function plain(log) {
  const bytes = (/** @type {string} */ base64) => Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0));
  const text = typeof log === "string" ? log : new TextDecoder().decode(bytes(log.base64));
  // eslint-disable-next-line no-control-regex
  return text.replace(/\x1b\[[0-?]*[ -/]*[@-~]/g, "");
}

/**
 * A reason or a warning, with the relay's timestamps as the reader's clock has them.
 * @param {string} reason
 */
export function localised(reason) {
  return withCode(reason.replace(/\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ/g, (time) => MOMENTS.format(new Date(time))));
}

/**
 * Sets what is between backticks as code, as the relay's messages mean it.
 * @param {string} message
 */
export function withCode(message) {
  return message.split("`").map((piece, index) => (index % 2 ? h("code", {}, piece) : piece));
}
