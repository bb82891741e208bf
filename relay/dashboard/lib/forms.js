// Forms and buttons that ask the relay for something, and say so when it refuses.

import { fill, h } from "./dom.js";
import { withCode } from "./format.js";

/** @typedef {Parameters<typeof h>[1]} Attributes */

/** @param {string} label @param {HTMLElement} control @param {string} [hint] With code in backticks. */
export const field = (label, control, hint) =>
  h("label", { class: "field" }, h("span", {}, label), control, hint && h("small", {}, withCode(hint)));

/**
 * A box for a name or an expression, which a phone must not correct.
 * @param {string} name @param {Attributes} more
 */
export const input = (name, more = {}) =>
  h("input", { name, autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...more });

/** @param {string} name @param {string} label */
export const checkbox = (name, label) => h("label", { class: "check" }, h("input", { type: "checkbox", name }), label);

/** @param {string} name @param {[string, string][]} options Values and labels. @param {string} [chosen] */
export const select = (name, options, chosen) =>
  h("select", { name }, options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)));

/**
 * Names that are separated by spaces or commas.
 * @param {string} text
 */
export const names = (text) => text.split(/[\s,]+/).filter((name) => name);

/** Where a refusal is shown. */
export const problemBox = () => h("p", { class: "note failed", role: "alert" });

/**
 * Does `work` unless the control is already at work. The control is not disabled, which would lose the focus.
 * @param {Element[]} controls @param {HTMLElement} problem @param {() => Promise<unknown> | void} work
 */
async function attempt(controls, problem, work) {
  if (controls.some((control) => control.ariaDisabled)) return;
  controls.forEach((control) => control.setAttribute("aria-disabled", "true"));
  fill(problem);
  try {
    await work();
  } catch (error) {
    fill(problem, withCode(/** @type {Error} */ (error).message));
    problem.scrollIntoView({ block: "nearest" });
  }
  controls.forEach((control) => control.removeAttribute("aria-disabled"));
}

/**
 * @param {(values: Record<string, string>, form: HTMLFormElement) => Promise<unknown> | void} onSubmit
 *   Gets the fields' text, and the value of the button that was pressed.
 * @param {Content[]} content
 */
export function form(onSubmit, ...content) {
  const problem = problemBox();
  const element = h("form", {}, content, problem);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    const values = /** @type {Record<string, string>} */ (Object.fromEntries(new FormData(element)));
    if (event.submitter instanceof HTMLButtonElement) values[event.submitter.name] = event.submitter.value;
    attempt(Array.from(element.querySelectorAll("button")), problem, () => onSubmit(values, element));
  });
  return element;
}

/** @param {Content} label @param {HTMLElement} problem @param {() => Promise<unknown>} work @param {Attributes} more */
export function action(label, problem, work, more = {}) {
  const button = h("button", { type: "button", ...more }, label);
  button.addEventListener("click", () => attempt([button], problem, work));
  return button;
}
