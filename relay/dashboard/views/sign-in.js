// Asks for a token. The address stays as it is, so the reader arrives where they were going.

import { ApiError, keepToken, request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { checkbox, field, form, input } from "../lib/forms.js";
import { card, heading } from "../lib/parts.js";

/** @param {(me: Identity) => unknown} enter */
export function signInView(enter) {
  /** @param {Record<string, string>} values */
  const signIn = async (values) => {
    const token = values.token.trim();
    if (!/^[ -~]+$/.test(token)) throw new ApiError("that is not a token; copy it again, with nothing around it", 0);
    const me = await (await request("GET", "identity", { token })).json();
    keepToken(token, Boolean(values.remember));
    enter(me);
  };
  const token = input("token", { type: "password", required: true, autofocus: true, autocomplete: "current-password" });
  return h("div", { class: "narrow" }, card("", heading("Sign in"), form(signIn,
    field("Token", token, "Use the relay's admin token, or have an admin make you one with `harness token create`."),
    checkbox("remember", "Stay signed in on this browser"),
    h("button", { class: "primary" }, "Sign in"))));
}
