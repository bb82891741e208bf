// Asks for a token. The address stays as it is, so the reader arrives where they were going.

import { signIn } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { checkbox, field, form, input } from "../lib/forms.js";
import { card, heading } from "../lib/parts.js";

/** @param {(me: Identity) => unknown} enter */
export function signInView(enter) {
  /** @param {Record<string, string>} values */
  const submit = async (values) => void enter(await signIn(values.token.trim(), Boolean(values.remember)));
  const token = input("token", { type: "password", required: true, autofocus: true, autocomplete: "current-password" });
  return h("div", { class: "narrow" }, card("", heading("Sign in"), form(submit,
    field("Token", token, "Use the relay's admin token, or have an admin make you one with `harness token create`."),
    checkbox("remember", "Stay signed in on this browser"),
    h("button", { class: "primary" }, "Sign in"))));
}
