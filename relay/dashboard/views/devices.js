// The list of devices.

import { get, may } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { counted, localised, when } from "../lib/format.js";
import { input } from "../lib/forms.js";
import { deviceLink, queryString } from "../lib/links.js";
import { live } from "../lib/live.js";
import { card, dotted, heading, note, nothing, pager, table, tags } from "../lib/parts.js";
import { badge } from "../lib/status.js";

const PAGE = 100;

/** @type {View} */
export async function devicesView({ query, me, signal }) {
  const list = h("div"), pairing = h("div"), states = h("div", { class: "row" });
  const box = input("search", {
    type: "search", value: query.search, placeholder: "Name, tag, state or fact", "aria-label": "Find a device",
  });
  /** @type {Device[]} */
  let all = [];
  let offset = Number(query.offset) || 0;

  const address = (/** @type {number} */ from) => `#/devices${queryString({ search: box.value, offset: from })}`;
  const show = () => {
    const found = all.filter((device) => matches(device, box.value));
    fill(list,
      found.length ? deviceTable(found.slice(offset, offset + PAGE))
        : all.length ? nothing("No device matches", "Try fewer words.") : noDevices(me),
      pager({
        "First page": offset > 0 && address(0),
        "Next page": found.length > offset + PAGE && address(offset + PAGE),
      }));
  };
  box.addEventListener("input", () => {
    offset = 0;
    history.replaceState(null, "", address(0));
    show();
  });
  await live(signal, () => Promise.all([get("devices"), get("pairings")]), ([devices, pairings]) => {
    all = devices;
    box.hidden = all.length === 0;
    const count = (/** @type {string} */ state) => all.filter((device) => device.state === state).length;
    const present = Array.from(new Set(all.map((device) => device.state))).sort();
    fill(states, present.map((state) => badge(state, `${count(state)} ${state.replace("_", " ")}`)));
    fill(pairing, pairings.length > 0 && note("running", `${counted(pairings.length, "browser")} waiting to join. `,
      may(me, "admin") ? h("a", { href: "#/pair" }, "Enter a code") : "An admin can approve the code."));
    show();
  });
  return [
    heading("Devices", null, may(me, "admin") && h("a", { class: "button primary", href: "#/pair" }, "Pair a device")),
    pairing,
    card("", h("div", { class: "toolbar row" }, states, box), list),
  ];
}

/** @param {Device} device @param {string} search */
function matches({ name, state, tags, facts }, search) {
  const text = [name, state, ...tags, ...Object.values(facts)].join(" ").toLowerCase();
  return search.toLowerCase().split(/\s+/).every((word) => text.includes(word));
}

/** @param {Identity} me */
function noDevices({ web_url }) {
  const browser = web_url ? `Open \`${web_url}\` on a TV or phone and pair it, or start` : "Start";
  return nothing("No devices yet", `${browser} \`microagent\` on a board with the relay's enrolment token.`);
}

/** @param {Device[]} devices */
function deviceTable(devices) {
  return table(devices, [
    ["Device", ({ name, warning }) => [
      h("a", { href: deviceLink(name) }, h("b", {}, name)), warning && [" ", badge("error", "warning")],
    ], "long"],
    ["State", ({ state, reason }) => [badge(state), reason !== state && reason && h("small", {}, localised(reason))]],
    ["Platform", ({ facts }) => dotted(`${facts.platform || facts.os || ""}`, `${facts.arch || ""}`), "long wide-only"],
    ["Tags", (device) => tags(device.tags), "wide-only"],
    ["Last seen", ({ last_seen }) => (last_seen ? when(last_seen) : "never"), "wide-only"],
  ]);
}
