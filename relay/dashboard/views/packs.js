// The list of installed packs.

import { get, may } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { number, when } from "../lib/format.js";
import { packLink, queryString } from "../lib/links.js";
import { live } from "../lib/live.js";
import { card, heading, nothing, table } from "../lib/parts.js";

/** @type {View} */
export async function packsView({ me, signal }) {
  const list = card("");
  const starter = (/** @type {InstalledPack} */ { name, version }) => may(me, "tester") &&
    h("a", { class: "button", href: packLink(name, version), "aria-label": `Run ${name} ${version}` }, "Run…");
  await live(signal, () => get("packs"), (/** @type {InstalledPack[]} */ packs) => fill(list, packs.length
    ? table(packs, [
      ["Pack", ({ name }) => h("a", { href: `#/runs${queryString({ pack: name })}` }, h("b", {}, name)), "long"],
      ["Version", ({ version }) => version, "long"],
      ["Units", ({ units }) => number(units), "wide-only"],
      ["Installed", ({ pushed, pushed_by }) => [when(pushed), h("small", {}, `by ${pushed_by}`)]],
      ["", starter, "last"],
    ])
    : nothing("No packs installed", "Install one with `harness pack push FOLDER`; testers can then start it here.")));
  return [heading("Packs"), list];
}
