// The list of runs.

import { get, may } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { counted, duration, when } from "../lib/format.js";
import { compareLink, queryString, runLink } from "../lib/links.js";
import { live } from "../lib/live.js";
import { card, dotted, heading, nothing, pager, table } from "../lib/parts.js";
import { bar, runBadge, summaryText } from "../lib/status.js";

const PAGE = 25;

/** @type {View} */
export async function runsView({ query: { pack, before }, me, signal }) {
  const list = card("");
  await live(signal, () => get("runs", { pack, before, limit: PAGE + 1 }), (/** @type {Run[]} */ runs) => fill(list,
    runs.length ? runTable(runs.slice(0, PAGE))
      : nothing("No runs yet", "Start one from Packs, or with `harness run PACK` in a terminal."),
    pager({
      Newest: before && `#/runs${queryString({ pack })}`,
      Older: runs.length > PAGE && `#/runs${queryString({ pack, before: runs[PAGE - 1].id })}`,
    })));
  return [
    heading(pack ? `Runs of ${pack}` : "Runs", pack && h("a", { href: "#/runs" }, "Show every pack's runs"), [
      h("a", { class: "button", href: compareLink({}) }, "Compare"),
      may(me, "tester") && h("a", { class: "button primary", href: "#/packs" }, "Start a run"),
    ]),
    list,
  ];
}

/** @param {Run[]} runs */
function runTable(runs) {
  const labels = (/** @type {Run} */ run) => Object.entries(run.options.labels).map((label) => label.join("="));
  return table(runs, [
    ["Run", (run) => [
      h("a", { href: runLink(run.id) }, h("b", {}, run.id), ` ${run.pack}`),
      h("small", {}, dotted(run.version, ...labels(run))),
    ], "long"],
    ["Verdict", runBadge],
    ["Results", ({ summary }) => [bar(summary), h("small", {}, summaryText(summary))], "wide-only"],
    ["Devices", ({ devices }) => (devices.length === 1 ? devices[0] : counted(devices.length, "device")), "wide-only"],
    ["Started", (run) => [when(run.created), h("small", {}, `by ${run.owner}`)]],
    ["Took", ({ end, created }) => end && duration(Date.parse(end.at) - Date.parse(created)), "wide-only tight"],
  ]);
}
