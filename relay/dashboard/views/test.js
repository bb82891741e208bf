// One test in one run: its message, log, attempts and artifacts on a device, and its history.

import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { duration, plain, when } from "../lib/format.js";
import { deviceLink, path, runLink, testLink } from "../lib/links.js";
import { live } from "../lib/live.js";
import { artifactTable, outlineReader } from "../lib/outline.js";
import { card, crumbs, dotted, heading, nothing, table } from "../lib/parts.js";
import { pictures } from "../lib/pictures.js";
import { distributionCard, trendCard } from "../lib/plots.js";
import { MARKS, markOf, resultBadge } from "../lib/status.js";

/** Only tests that share a name can reach these. */
const MOST_READ = 20000, MOST_SHOWN = 50;

/** @type {View} */
export async function testView({ parts: [id], query: { name = "", device }, signal }) {
  if (!name) throw new Error("this address names no test; choose one in the run's matrix");
  const body = h("div"), files = h("div"), readOutline = outlineReader(id);

  const load = async () => {
    /** @type {Run} */
    const run = await get(path`runs/${id}`);
    const attempts = await readAttempts(id, name), finals = finalResults(attempts);
    const chosen = device || (finals.length ? finals[0].device : "");
    /** @type {HistoryEntry[]} */
    const history = await get("history", { test: name, pack: run.pack, device: chosen, limit: 20 });
    const isMeasured = [...finals, ...history.map(({ result }) => result)].some((result) => result.measurements);
    /** @type {Plots | false} */
    const plots = isMeasured && chosen !== "" && await get(path`runs/${id}/plots`, { test: name, device: chosen });
    return { run, attempts, finals, chosen, history, plots };
  };
  await live(signal, load, ({ run, attempts, finals, chosen, history, plots }) => {
    const here = finals.filter((result) => result.device === chosen).slice(0, MOST_SHOWN);
    fill(body,
      crumbs(["Runs", "#/runs"], [`Run ${run.id}: ${run.pack}`, runLink(id)]),
      heading(name),
      plots && distributionCard(plots),
      h("div", { class: finals.length > 0 && "columns" },
        finals.length > 0 && card("Devices", deviceList(id, finals, chosen)),
        h("div", {},
          here.length ? here.map((result) => resultCard(result, attempts))
            : card("", nothing("No result", `This test has none ${chosen ? `on ${chosen} ` : ""}in this run.`)),
          files,
          plots && trendCard(plots, chosen),
          history.length > 0 && card(chosen ? `History on ${chosen}` : "History", historyTable(history)))));

    const isOurs = (/** @type {Artifact} */ artifact) =>
      artifact.device === chosen && `${name}/`.startsWith(`${artifact.unit}/`);
    readOutline().then(({ artifacts }) => artifacts.filter(isOurs)).then(
      (ours) => fill(files, ours.length > 0 && card("Artifacts", artifactTable(ours), pictures(ours))),
      (error) => fill(files, card("Artifacts", error.message)));
  }, ({ run }) => Boolean(run.end));
  return body;
}

/** @param {string} run @param {string} test */
async function readAttempts(run, test) {
  /** @type {TestResult[]} */
  const attempts = [];
  for (let after = 0; attempts.length < MOST_READ; after = attempts[attempts.length - 1].number) {
    const page = await get(path`runs/${run}/results`, { test, after });
    if (page.length === 0) break;
    attempts.push(...page);
  }
  return attempts;
}

/**
 * The worst first.
 * @param {TestResult[]} attempts
 */
function finalResults(attempts) {
  const replaced = new Set(attempts.map((result) => result.replaces)), order = Object.keys(MARKS);
  return attempts.filter((result) => !replaced.has(result.number))
    .sort((a, b) => order.indexOf(markOf(a)) - order.indexOf(markOf(b)) || (a.device < b.device ? -1 : 1));
}

/** @param {string} run @param {TestResult[]} finals @param {string} chosen */
function deviceList(run, finals, chosen) {
  const listed = new Set();
  const worst = finals.filter(({ device }) => !listed.has(device) && listed.add(device));
  return h("ul", { class: "choices" }, worst.map((result) => h("li", {},
    h("a", { href: testLink(run, result.test, result.device), "aria-current": result.device === chosen && "true" },
      result.device, resultBadge(result)))));
}

/** @param {TestResult} result @param {TestResult[]} attempts */
function resultCard(result, attempts) {
  const before = (/** @type {TestResult} */ later) => attempts.find(({ number }) => number === later.replaces);
  const earlier = [];
  for (let attempt = before(result); attempt; attempt = before(attempt)) {
    earlier.push(h("details", { id: `attempt-${attempt.number}` },
      h("summary", {}, `Attempt ${attempt.attempt} on ${attempt.device} `, resultBadge(attempt)), evidence(attempt)));
  }
  return card("",
    h("h2", { class: "row" }, h("a", { href: deviceLink(result.device) }, result.device), resultBadge(result),
      h("small", { class: "faint" },
        dotted(duration(result.duration_ms), result.attempt > 1 && `attempt ${result.attempt}`))),
    result.known_bug && h("p", {}, "Listed as a known failure: ", h("b", {}, result.known_bug)),
    evidence(result),
    earlier.length > 0 && [h("h3", {}, "Earlier attempts"), earlier]);
}

/** @param {TestResult} result */
function evidence({ message, measurements, log }) {
  return [
    message && [h("h3", {}, "Message"), h("pre", {}, plain(message))],
    measurements && table(measurements, [
      ["Measurement", ({ name }) => name, "long"],
      ["Value", ({ value, unit }) => `${value % 1 ? Number(value.toPrecision(6)) : value} ${unit}`, "long"],
    ]),
    log ? [h("h3", {}, "Log"), h("pre", {}, plain(log))] : h("p", { class: "faint" }, "It logged nothing."),
  ];
}

/** @param {HistoryEntry[]} history */
function historyTable(history) {
  return table(history, [
    ["Run", ({ run, version, result }) => [
      h("a", { href: testLink(run, result.test, result.device) }, `Run ${run}`), h("small", {}, version),
    ]],
    ["Result", ({ result }) => resultBadge(result)],
    ["Took", ({ result }) => duration(result.duration_ms), "tight wide-only"],
    ["Started", ({ created }) => when(created)],
  ]);
}
