// Keeps what is on screen up to date.

import { fixture } from "./dom.js";

const INTERVAL_MS = 1000;
/** However slow the relay is, a page keeps it busy for only a small share of the time. */
const REST_PER_WORK = 4;

/** @type {Set<unknown>} */
const failing = new Set();

/**
 * Loads and shows data now, and again whenever it has changed, until the visit ends or the data is final.
 * The promise is that of the first time. Its value loads again at once, as after a change by the reader.
 * @template Data
 * @param {AbortSignal} signal @param {() => Promise<Data>} load @param {(data: Data) => void} show
 * @param {(data: Data) => boolean} isFinal
 * @returns {Promise<() => Promise<void>>}
 */
export async function live(signal, load, show, isFinal = () => false) {
  let shown = "", isOver = false, latest = 0, tookMs = 0;
  const refresh = async () => {
    const turn = ++latest, began = Date.now();
    const data = await load();
    // Times such as "2 min ago" age even when the data does not.
    const version = JSON.stringify([data, Math.floor(began / 60000)]);
    if (turn !== latest || signal.aborted) return;
    // A control that is replaced while it is pressed never gets its click.
    if (shown && document.querySelector("main :active")) return;
    if (version !== shown) show(data);
    [shown, isOver, tookMs] = [version, isFinal(data), Date.now() - began];
  };
  const repeat = async () => {
    while (!isOver && !signal.aborted) {
      await new Promise((resolve) => setTimeout(resolve, Math.max(INTERVAL_MS, REST_PER_WORK * tookMs)));
      if (document.hidden || signal.aborted) continue;
      await refresh().then(() => report(refresh, ""), (error) => report(refresh, error.message));
    }
    report(refresh, "");
  };
  await refresh();
  repeat();
  return refresh;
}

/** @param {unknown} source @param {string} problem Empty when all is well. */
function report(source, problem) {
  const banner = fixture("#outage"), text = `This page may be out of date: ${problem}.`;
  if (problem) failing.add(source);
  else failing.delete(source);
  if (problem && banner.textContent !== text) banner.textContent = text;
  banner.hidden = failing.size === 0;
}
