// Starts a run of an installed pack.

import { get, may, randomKey, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { checkbox, field, form, input, select } from "../lib/forms.js";
import { path, runLink } from "../lib/links.js";
import { card, crumbs, heading, nothing } from "../lib/parts.js";

/** @type {[string, string][]} */
const SPREADS = [
  ["every", "Every device runs every test"],
  ["shard", "Share the tests out among the devices"],
  ["any", "The first free device runs them all"],
];

/** @type {View} */
export async function startView({ parts: [name, version], me }) {
  if (!may(me, "tester")) return card("", nothing("A viewer cannot start runs", "Sign in with a tester's token."));
  /** @type {[InstalledPack[], Device[]]} */
  const [packs, devices] = await Promise.all([get("packs"), get("devices")]);
  const pack = packs.find((candidate) => candidate.name === name && candidate.version === version);
  if (!pack) throw new Error(`${name} ${version} is not installed; install it with \`harness pack push FOLDER\``);
  /** @type {Manifest} */
  const manifest = await get(path`bundles/${pack.bundle}/manifest`);

  // Text areas, as a one-line box would drop a value's line breaks.
  const properties = Object.entries(manifest.properties).map(([property, value]) =>
    ({ property, box: h("textarea", { rows: 1, name: `property-${property}`, spellcheck: "false" }, value) }));
  if (manifest.secrets.length > 0 && !isSecureContext) {
    throw new Error(`${name} needs secrets, which never travel over plain HTTP; open the dashboard over HTTPS`);
  }
  // A second try after a lost answer must not start a second run.
  const key = randomKey();

  /** @param {Record<string, string>} values */
  const start = async (values) => {
    const changed = properties.filter(({ box }) => box.value !== box.defaultValue.replace(/\r\n?/g, "\n"));
    const options = {
      selector: values.selector.trim() || null,
      online: Boolean(values.online),
      unattended: Boolean(values.unattended),
      spread: values.spread,
      retries: Number(values.retries),
      filter: { names: [values.tests.trim()].filter((pattern) => pattern) },
      properties: Object.fromEntries(changed.map(({ property, box }) => [property, box.value])),
    };
    const secrets = Object.fromEntries(manifest.secrets.map((secret) => [secret, values[`secret-${secret}`]]));
    location.hash = runLink((await send("POST", "runs", { key, bundle: pack.bundle, options, secrets })).id);
  };
  const words = new Set(devices.flatMap((device) => [device.name, ...device.tags]));
  return h("div", { class: "narrow" },
    crumbs(["Packs", "#/packs"]),
    heading(`Run ${name} ${version}`, counted(pack.units, "unit")),
    card("", form(start,
      field("Devices", input("selector", { list: "words", placeholder: "All that can run it" }),
        "A name, a tag, or a selector such as `tv & mem_mb >= 512`."),
      h("datalist", { id: "words" }, Array.from(words, (value) => h("option", { value }))),
      checkbox("online", "Leave out devices that are not online"),
      field("Spread", select("spread", SPREADS)),
      field("Tests", input("tests", { placeholder: "All" }), "A name, with `*` and `?` as wildcards."),
      checkbox("unattended", "Skip the tests that ask a tester"),
      field("Retries", input("retries", { type: "number", min: 0, value: 0 })),
      properties.length > 0 && h("h3", {}, "Properties"),
      properties.map(({ property, box }) => field(property, box)),
      manifest.secrets.length > 0 && h("h3", {}, "Secrets"),
      manifest.secrets.map((secret) => field(secret, input(`secret-${secret}`, { type: "password", required: true }))),
      h("button", { class: "primary" }, "Start run"))));
}
