// Approves the code that a TV or a phone shows.

import { get, may, send } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { withCode } from "../lib/format.js";
import { field, form, input, names } from "../lib/forms.js";
import { deviceLink, path } from "../lib/links.js";
import { live } from "../lib/live.js";
import { card, crumbs, heading, nothing, table } from "../lib/parts.js";

/** @type {View} */
export async function pairView({ parts: [code], me, signal }) {
  if (!may(me, "admin")) {
    return card("", nothing("Only an admin can pair a device", "Give an admin the code, or sign in as one."));
  }
  const waiting = h("div");
  await live(signal, () => get("pairings"), (/** @type {Pairing[]} */ pairings) => fill(waiting, pairings.length > 0 &&
    card("Waiting to join", table(pairings, [
      ["Address", ({ address }) => address, "tight"],
      ["Browser", ({ user_agent }) => h("small", {}, user_agent), "long"],
    ]))));

  /** @param {Record<string, string>} values */
  const approve = async (values) => {
    const name = values.name.trim();
    await send("POST", path`pairings/${values.code.trim()}`, { name, tags: names(values.tags) });
    location.hash = deviceLink(name);
  };
  const howTo = me.web_url ? `Open \`${me.web_url}\` in the device's browser. It shows a code.`
    : "Browsers cannot join until the relay is started with `--web-listen`.";
  return h("div", { class: "narrow" },
    crumbs(["Devices", "#/devices"]),
    heading("Pair a device", withCode(howTo)),
    card("", form(approve,
      field("Code", input("code", { value: code, required: true, autofocus: !code }),
        "Approve only a code that you see on the device's own screen."),
      field("Name", input("name", { required: true, autofocus: Boolean(code) }), "Such as `lounge-tv`."),
      field("Tags", input("tags"), "Optional, with spaces between them."),
      h("button", { class: "primary" }, "Approve"))),
    waiting);
}
