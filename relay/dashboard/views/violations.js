// What aspects have seen go wrong in the field, by device and aspect.

import { get, may, send } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { counted, number, when } from "../lib/format.js";
import { action, problemBox } from "../lib/forms.js";
import { deviceLink, queryString, violationsLink } from "../lib/links.js";
import { live } from "../lib/live.js";
import { card, crumbs, dotted, heading, note, nothing, table } from "../lib/parts.js";
import { badge } from "../lib/status.js";

const MOST_ROWS = 500;

/** @type {View} */
export async function violationsView({ query: { device, aspect }, me, signal }) {
  const list = card(""), details = h("div"), problem = problemBox();
  const load = () => get("violations", { device, aspect, limit: String(MOST_ROWS) });
  const refresh = await live(signal, load, (/** @type {DeviceViolations[]} */ rows) => {
    fill(list, rows.length ? overview(rows) : nothing("No violations",
      "Programs report to an agent that has `--aspects-socket` or `--aspects-serial`; TV apps, by `aspects.js`."));
    fill(details,
      rows.length === MOST_ROWS && note("running", `These are the latest ${MOST_ROWS}. Choose a device or an aspect.`),
      device && aspect && rows.map(samples));
  });
  const clear = async () => {
    if (!confirm("Forget these violations?")) return;
    await send("DELETE", `violations${queryString({ device, aspect })}`);
    await refresh();
  };
  const chosen = dotted(aspect && h("a", { href: violationsLink({ aspect }) }, aspect),
    device && ["on ", h("a", { href: deviceLink(device) }, device)]);
  return [
    chosen.length > 0 && crumbs(["All violations", violationsLink({})]),
    heading("Violations", chosen.length ? chosen : "What aspects have seen in the field",
      chosen.length > 0 && may(me, "tester") && action("Clear", problem, clear, { name: "clear" })),
    problem, list, details,
  ];
}

/** @param {DeviceViolations[]} rows */
function overview(rows) {
  const latest = (/** @type {DeviceViolations} */ row) => row.samples[row.samples.length - 1];
  return table(rows, [
    ["Device", ({ device }) => h("a", { href: violationsLink({ device }) }, device), "long"],
    ["Aspect", (row) => h("span", { class: "row" },
      h("a", { href: violationsLink({ device: row.device, aspect: row.aspect }) }, h("b", {}, row.aspect)),
      latest(row) && latest(row).reactions.includes("alarm") && badge("failed", "alarm")), "long"],
    ["Count", ({ count }) => number(count)],
    ["Last values", (row) => latest(row) && h("code", {}, latest(row).values), "long"],
    ["First", ({ first }) => when(first), "wide-only"],
    ["Last", ({ last }) => when(last)],
  ]);
}

/** @param {DeviceViolations} row */
function samples(row) {
  return card("The first and the latest",
    table(row.samples, [
      ["When", ({ at }) => when(at)],
      ["Values", ({ values }) => h("code", {}, values), "long"],
      ["Check", ({ check }) => check],
      ["Where", ({ place }) => place.split("@").map((part, index) => (index ? h("small", {}, part) : part)), "long"],
      ["Reaction", ({ reactions }) => reactions.replace(/,/g, ", "), "wide-only"],
    ]),
    row.dropped > 0 && h("p", { class: "faint" },
      `${counted(row.dropped, "violation")} came too fast for the program's queue, and only added to the count.`));
}
