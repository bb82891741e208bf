// One run, live: its counts, what it waits for, and its device-by-test matrix.

import { get, may, send } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { counted, duration, localised, number, when, withCode } from "../lib/format.js";
import { action, input, problemBox } from "../lib/forms.js";
import { compareLink, deviceLink, path, queryString, runLink } from "../lib/links.js";
import { live } from "../lib/live.js";
import { matrixTable } from "../lib/matrix.js";
import { MOST_LISTED, artifactTable, outlineReader } from "../lib/outline.js";
import { card, crumbs, dotted, heading, note, nothing, pager } from "../lib/parts.js";
import { badge, bar, counts, runBadge } from "../lib/status.js";

/** @typedef {{run: Run, matrix: Matrix, waits: Waiting[], prompts: Prompt[]}} State */

/** @type {View} */
export async function runView({ parts: [id], query, me, signal }) {
  const { search, device, after } = query;
  const [top, totals, waiting, results, progress, extras] = Array.from({ length: 6 }, () => h("div"));
  const problem = problemBox(), overview = card("", totals, progress);
  /** @type {Run} */
  let latest;

  /** @returns {Promise<State>} */
  const load = async () => {
    // The run is read first: once it says that it has ended, what is read after it is complete.
    /** @type {Run} */
    const run = await get(path`runs/${id}`);
    const [matrix, waits, prompts] = await Promise.all([
      get(path`runs/${id}/matrix`, { search, device, after }),
      run.end ? [] : get(path`runs/${id}/waiting`),
      run.end ? [] : get("prompts"),
    ]);
    return { run, matrix, waits, prompts: prompts.filter((/** @type {Prompt} */ prompt) => prompt.run === run.id) };
  };
  const cancel = async () => {
    if (confirm(`Cancel run ${id}? Tests that have not started will not run.`)) {
      await send("POST", path`runs/${id}/cancel`).then(refresh);
    }
  };
  const refresh = await live(signal, load, ({ run, matrix, waits, prompts }) => {
    latest = run;
    fill(top, heading([`Run ${run.id}: ${run.pack}`, runBadge(run)], facts(run), run.end
      ? h("a", { class: "button", href: compareLink({ after: run.id }) }, "Compare")
      : may(me, "tester") && !run.cancelled && action("Cancel run", problem, cancel, { name: "cancel" })));
    overview.hidden = run.end !== null && run.end.verdict === "empty" && run.summary.skipped === 0;
    fill(totals, counts(run.summary), bar(run.summary));
    fill(waiting, obstacles(run, waits, prompts));
    fill(results, matrix.tests.length ? matrixTable(id, matrix) : noResults(run, Boolean(search || device || after)),
      pager({
        "First page": after && runLink(id, { search, device }),
        "Next page": matrix.next && runLink(id, { search, device, after: matrix.next }),
      }));
  }, ({ run }) => Boolean(run.end));

  // This reads the whole feed, so the page does not wait for it.
  const readOutline = outlineReader(id);
  live(signal, async () => ({ run: latest, outline: await readOutline() }), ({ run, outline }) => {
    fill(progress, !run.end && h("p", { class: "row faint" },
      h("progress", { value: outline.units_done, max: run.units, "aria-label": "Units done" }),
      `${number(outline.units_done)} of ${counted(run.units, "unit")}`));
    fill(extras, sections(outline));
  }, ({ run }) => Boolean(run.end)).catch((error) => fill(problem, error.message));

  return [
    crumbs(["Runs", "#/runs"]), top, problem, waiting, overview, card("", toolbar(id, search, device), results), extras,
  ];
}

/** @param {Run} run */
function facts({ pack, version, owner, created, end, devices, rerun_of, options }) {
  return dotted(
    h("a", { href: `#/runs${queryString({ pack })}` }, `${pack} ${version}`),
    counted(devices.length, "device"),
    ["started ", when(created), ` by ${owner}`],
    end && `took ${duration(Date.parse(end.at) - Date.parse(created))}`,
    rerun_of && h("a", { href: runLink(rerun_of) }, `reruns ${rerun_of}`),
    ...Object.entries(options.labels).map((label) => badge("tag", label.join("="))));
}

/** @param {Run} run @param {Waiting[]} waits @param {Prompt[]} prompts */
function obstacles({ left_out }, waits, prompts) {
  const wait = (/** @type {Waiting} */ { device, reason }) =>
    h("li", {}, h("a", { href: deviceLink(device) }, device), ": ", localised(reason));
  return [
    prompts.length > 0 && note("running", h("b", {}, "Waiting for a tester. "),
      h("a", { href: "#/prompts" }, `See ${counted(prompts.length, "prompt")}`)),
    waits.length > 0 &&
      note("error", h("b", {}, `Waiting for ${counted(waits.length, "device")}`), h("ul", {}, waits.map(wait))),
    left_out.length > 0 && note("error", `Left out, as not online: ${left_out.join(", ")}`),
  ];
}

/** @param {string} id @param {string | undefined} search @param {string | undefined} device */
function toolbar(id, search, device) {
  const box = input("search", {
    type: "search", value: search, placeholder: "Find a test", "aria-label": "Find a test",
  });
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    location.hash = runLink(id, { search: box.value.trim(), device });
  };
  return h("div", { class: "toolbar row" },
    h("h2", {}, device ? `Results on ${device}` : "Results"),
    h("form", { class: "row", role: "search", submit },
      device && h("a", { href: runLink(id, { search }) }, "All devices"), box, h("button", {}, "Find")));
}

/** @param {Run} run @param {boolean} isFiltered */
function noResults(run, isFiltered) {
  if (isFiltered) {
    return nothing("No test matches", "Try less of the name.", h("a", { href: runLink(run.id) }, "Show all results"));
  }
  if (run.end) return nothing("No test ran", "Check the run's choice of tests and devices.");
  return nothing("No results yet", "They appear here as devices report them.");
}

/** @param {Outline} outline */
function sections({ notices, artifacts }) {
  /** @param {string} title @param {number} count @param {Content} content */
  const section = (title, count, content) => count > 0 &&
    card("", h("details", { id: title }, h("summary", {}, `${title} (${number(count)})`), content));
  const lines = notices.slice(-MOST_LISTED).map(({ device, text }) =>
    h("li", {}, device && h("b", {}, `${device}: `), withCode(text)));
  return [
    section("Notices", notices.length, h("ul", {}, lines)),
    section("Artifacts", artifacts.length, artifactTable(artifacts)),
  ];
}
