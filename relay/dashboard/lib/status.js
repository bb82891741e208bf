// How statuses and their counts look. Each has a sign or a word besides its colour.

import { h } from "./dom.js";
import { number } from "./format.js";

/** The worst first. */
export const MARKS = {
  failed: { sign: "✕", label: "failed" },
  error: { sign: "!", label: "error" },
  not_run: { sign: "○", label: "not run" },
  unexpected: { sign: "↑", label: "unexpected pass" },
  flaky: { sign: "~", label: "flaky" },
  known: { sign: "K", label: "known failure" },
  skipped: { sign: "–", label: "skipped" },
  passed: { sign: "✓", label: "passed" },
};

/** @typedef {keyof typeof MARKS} Mark */

/** @param {{status: Status, flaky?: boolean, known?: boolean, known_bug?: string}} result @returns {Mark} */
export function markOf({ status, flaky, known, known_bug }) {
  if ((known || known_bug) && status === "failed") return "known";
  if ((known || known_bug) && status === "passed") return "unexpected";
  return flaky ? "flaky" : status;
}

/** @param {string} tone A status, a verdict or a state. @param {Content} text */
export const badge = (tone, text = tone.replace(/_/g, " ")) => h("span", { class: `badge ${tone}` }, text);

/** @param {TestResult} result */
export const resultBadge = (result) => badge(markOf(result), MARKS[markOf(result)].label);

/** @param {Run} run */
export function runBadge({ end, cancelled }) {
  if (!end) return badge("running", cancelled ? "cancelling" : "running");
  return badge(end.verdict, cancelled ? `${end.verdict}, cancelled` : end.verdict);
}

/**
 * The counts that are not zero; no test is in two of them.
 * @param {Summary} summary
 */
function shares({ passed, failed, error, not_run, skipped, flaky = 0, excused = 0 }) {
  const all = { failed: failed - excused, error, not_run, flaky, known: excused, skipped, passed: passed - flaky };
  return Object.entries(all).filter(([, count]) => count > 0).map(([mark, count]) => {
    const { label } = MARKS[/** @type {Mark} */ (mark)];
    return { mark, count, label: count > 1 && (mark === "error" || mark === "known") ? `${label}s` : label };
  });
}

/** @param {Summary} summary */
export function summaryText(summary) {
  return shares(summary).map(({ count, label }) => `${number(count)} ${label}`).join(", ") || "no results";
}

/** @param {Summary} summary */
export function counts(summary) {
  const items = shares(summary).map(({ mark, count, label }) =>
    h("li", { class: mark }, h("b", {}, number(count)), ` ${label}`));
  return h("ul", { class: "counts" }, items);
}

/** @param {Summary} summary */
export function bar(summary) {
  return h("div", { class: "bar" }, shares(summary).map(({ mark, count }) => {
    const share = h("span", { class: mark });
    share.style.flexGrow = String(count);
    return share;
  }));
}
