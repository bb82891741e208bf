// A run's notices, progress and artifacts.

import { get, request } from "./api.js";
import { h } from "./dom.js";
import { number, size } from "./format.js";
import { action, problemBox } from "./forms.js";
import { path } from "./links.js";
import { table } from "./parts.js";

export const MOST_LISTED = 200;

/**
 * Gives a function that reads what is new, and answers with all so far.
 * @param {string} run
 */
export function outlineReader(run) {
  /** @type {Outline} */
  let all = { notices: [], artifacts: [], units_done: 0, cursor: 0, more: true };
  /** @param {number} after @param {Outline} page */
  const add = (after, page) => {
    // Another call may have read this page meanwhile.
    if (after !== all.cursor) return;
    const [notices, artifacts] = [all.notices.concat(page.notices), all.artifacts.concat(page.artifacts)];
    all = { ...page, notices, artifacts, units_done: all.units_done + page.units_done };
  };
  return async () => {
    do {
      const after = all.cursor;
      add(after, await get(path`runs/${run}/outline`, { after }));
    } while (all.more);
    return all;
  };
}

/**
 * A link cannot carry the token, so the file is fetched and then saved.
 * @param {Artifact} artifact
 */
async function download({ sha256, name }) {
  const href = URL.createObjectURL(await (await request("GET", path`artifacts/${sha256}`)).blob());
  h("a", { href, download: name.split("/").pop() }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

/** @param {Artifact[]} artifacts */
export function artifactTable(artifacts) {
  const problem = problemBox(), left = artifacts.length - MOST_LISTED;
  return [
    table(artifacts.slice(0, MOST_LISTED), [
      ["File", (artifact) => action(artifact.name, problem, () => download(artifact), { class: "plain" })],
      ["Device", ({ device }) => device],
      ["Unit", ({ unit, attempt }) => (attempt > 1 ? `${unit}, attempt ${attempt}` : unit), "long wide-only"],
      ["Size", (artifact) => size(artifact.size), "tight"],
    ]),
    left > 0 && h("p", { class: "faint" }, `And ${number(left)} more. Each test's page has those of its unit.`),
    problem,
  ];
}
