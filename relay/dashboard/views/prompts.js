// Questions that wait for a tester.

import { ApiError, get, may, randomKey, send } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { field, form } from "../lib/forms.js";
import { deviceLink, path, runLink } from "../lib/links.js";
import { live } from "../lib/live.js";
import { card, dotted, heading, note, nothing } from "../lib/parts.js";
import { scaledPhoto } from "../lib/photo.js";

/** @type {View} */
export async function promptsView({ me, signal }) {
  const list = h("div"), outcome = h("div", { role: "status" });
  const none = card("", nothing("No test is waiting", "When a test calls `t.ask`, its question appears here."));
  /** Cards are added and removed, never redrawn, so that a comment being typed is safe. */
  const cards = /** @type {Map<number, HTMLElement>} */ (new Map());

  /** @param {Content} what */
  const settled = (what) => {
    fill(outcome, what);
    return refresh();
  };
  const refresh = await live(signal, () => get("prompts"), (/** @type {Prompt[]} */ prompts) => {
    for (const [id, element] of cards) {
      if (!prompts.some((prompt) => prompt.id === id) && cards.delete(id)) element.remove();
    }
    for (const prompt of prompts.filter(({ id }) => !cards.has(id))) {
      cards.set(prompt.id, list.appendChild(promptCard(prompt, may(me, "tester") && answerForm(prompt, settled))));
    }
    none.hidden = prompts.length > 0;
  });
  return h("div", { class: "prompts" }, heading("Prompts"), outcome, list, none);
}

/** @param {Prompt} prompt @param {Content} answering */
function promptCard({ id, run, device, test, text, has_instructions, link, expires }, answering) {
  const deadline = new Date(expires).toLocaleTimeString([], { hour: "numeric", minute: "2-digit" });
  return h("section", { class: "card prompt" },
    h("h2", {}, test),
    h("p", { class: "faint" }, dotted(
      h("a", { href: deviceLink(device) }, device),
      h("a", { href: runLink(run) }, `run ${run}`),
      `answer by ${deadline}`)),
    text && h("p", { class: "question" }, text),
    has_instructions && instructions(id, Boolean(link)),
    answering || h("p", { class: "faint" }, "A tester or an admin can answer."));
}

/**
 * The pack's HTML goes into the sandboxed frame of instructions.html, never into this page.
 * @param {number} id
 * @param {boolean} isCode Whether they start with a QR code, which needs little room.
 */
function instructions(id, isCode) {
  const holder = h("iframe", { src: "dashboard/instructions.html", title: "Instructions" });
  holder.classList.toggle("code", isCode);
  holder.addEventListener("load", async () => {
    try {
      const { html } = await get(path`prompts/${id}/instructions`);
      const sandbox = holder.contentDocument && holder.contentDocument.querySelector("iframe");
      if (!sandbox) throw new Error("their frame did not load; reload the page");
      sandbox.srcdoc = html;
    } catch (error) {
      holder.replaceWith(note("failed", `The instructions cannot be shown: ${/** @type {Error} */ (error).message}`));
    }
  });
  return holder;
}

/** @param {Prompt} prompt @param {(what: Content) => Promise<void>} settled */
function answerForm({ id, test, device, only_skip }, settled) {
  const key = randomKey(), picker = h("input", { type: "file", name: "photo", accept: "image/*" });
  /** @param {Record<string, string>} values */
  const answer = async ({ verdict, comment }) => {
    const photo = picker.files && picker.files[0] ? await scaledPhoto(picker.files[0]) : null;
    try {
      await send("POST", path`prompts/${id}/answer`, { key, verdict, comment: comment.trim() || null, photo });
    } catch (error) {
      // Someone else was first. The card is about to go, so it cannot hold the news.
      if (!(error instanceof ApiError && error.status === 409)) throw error;
      return settled(note("error", `Your answer was not recorded: ${error.message}`));
    }
    return settled(note(verdict, `Recorded as ${verdict}: ${test} on ${device}`));
  };
  const choices = Object.entries({ ...(only_skip ? {} : { passed: "Passed", failed: "Failed" }), skipped: "Skip" });
  return form(answer,
    only_skip && h("p", { class: "faint" }, "The device's own report decides this test."),
    field("Comment (optional)", h("textarea", { name: "comment", rows: 2 })),
    field("Photo (optional)", picker),
    h("div", { class: "verdicts row" },
      choices.map(([value, label]) => h("button", { name: "verdict", value, class: value }, label))));
}
