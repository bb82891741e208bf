// One device: its state, tags, facts and runs, and what an admin can change.

import { get, may, send } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { localised, number, when } from "../lib/format.js";
import { action, form, input, names, problemBox } from "../lib/forms.js";
import { deviceLink, path, runLink, violationsLink } from "../lib/links.js";
import { live } from "../lib/live.js";
import { card, crumbs, dotted, heading, note, nothing, pager, pairs, table } from "../lib/parts.js";
import { badge, runBadge } from "../lib/status.js";

/** @type {View} */
export async function deviceView({ parts: [name], query: { before }, me, signal }) {
  const top = h("div"), tagList = h("div", { class: "row" }), facts = card(""), history = card("");
  const problem = problemBox(), isAdmin = may(me, "admin");

  const load = async () => {
    /** @type {[Device[], DeviceRuns]} */
    const [devices, runs] = await Promise.all([get("devices"), get(path`devices/${name}/runs`, { before })]);
    const device = devices.find((candidate) => candidate.name === name);
    if (!device) throw new Error(`no device is named ${name}; it may have been removed from the lab`);
    return { device, runs };
  };
  /** @param {object} change @returns {Promise<void>} */
  const apply = (change) => send("PATCH", path`devices/${name}`, change).then(refresh);
  /** @param {Device} device */
  const controls = ({ state, trusted, warning }) => [
    action(trusted ? "Stop trusting" : "Trust with secrets", problem, () => apply({ trusted: !trusted }),
      { name: "trust" }),
    warning && state !== "quarantined" && action("Clear warning", problem, () => apply({ quarantined: false })),
    action(state === "quarantined" ? "Restore" : "Quarantine", problem, async () => {
      await apply({ quarantined: state !== "quarantined" });
      if (state === "busy") fill(pending, `${name} finishes its job first, and then takes no other.`);
    }, { name: "quarantine" }),
  ];
  const pending = note("running");
  /** @param {string} tag */
  const remover = (tag) => action("✕", problem, () => apply({ remove_tags: [tag] }),
    { class: "plain", name: `untag-${tag}`, "aria-label": `Remove the tag ${tag}` });

  const refresh = await live(signal, load, ({ device, runs }) => {
    const { state, reason, last_seen, trusted, warning, tags } = device;
    if (state !== "busy") fill(pending);
    fill(top,
      heading([name, badge(state)],
        dotted(reason !== state && reason && localised(reason),
          last_seen ? ["last seen ", when(last_seen)] : "never seen",
          trusted ? "trusted with secrets" : "gets no secrets",
          h("a", { href: violationsLink({ device: name }) }, "violations")),
        isAdmin && controls(device)),
      warning && note("error", localised(warning)));
    fill(tagList, tags.length ? tags.map((tag) => badge("tag", [tag, isAdmin && remover(tag)]))
      : h("span", { class: "faint" }, "None. Tags let a run choose devices."));
    fill(facts, h("h2", {}, "Facts"), factList(device));
    fill(history, h("h2", {}, "History"), runTable(name, runs), pager({
      Newest: before && deviceLink(name),
      Older: runs.next && deviceLink(name, { before: runs.next }),
    }));
  });
  const tagger = form((values, element) => apply({ add_tags: names(values.tags) }).then(() => element.reset()),
    h("div", { class: "actions row" },
      input("tags", { required: true, size: 14, placeholder: "New tags", "aria-label": "New tags" }),
      h("button", {}, "Add")));
  return [
    crumbs(["Devices", "#/devices"]), top, problem, pending,
    h("div", { class: "columns" }, h("div", {}, card("Tags", tagList, isAdmin && tagger), facts), history),
  ];
}

/** @param {Device} device */
function factList({ kind, executes, facts }) {
  /** @type {[string, string][]} */
  const reported = Object.entries(facts).map(([name, value]) => [name, String(value)]);
  return pairs([["kind", kind], ["executes", executes.join(", ") || "nothing"], ...reported]);
}

/** @param {string} device @param {DeviceRuns} history */
function runTable(device, { runs }) {
  if (runs.length === 0) return nothing("No runs yet", `Start one with \`harness run PACK --device ${device}\`.`);
  return table(runs, [
    ["Run", ({ run }) => [
      h("a", { href: runLink(run.id, { device }) }, h("b", {}, run.id), ` ${run.pack}`), h("small", {}, run.version),
    ], "long"],
    ["On this device", ({ run, trouble }) => (trouble ? badge("failed", `${number(trouble)} did not pass`)
      : h("span", { class: "faint" }, run.end ? "no failures" : "no failures so far"))],
    ["Whole run", ({ run }) => runBadge(run), "wide-only"],
    ["Started", ({ run }) => when(run.created)],
  ]);
}
