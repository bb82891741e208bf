// Shows the view that the address names.

import { get, signIn, signOut, storedToken } from "./lib/api.js";
import { fill, fixture, h } from "./lib/dom.js";
import { takeToken } from "./lib/links.js";
import { live } from "./lib/live.js";
import { card, nothing } from "./lib/parts.js";
import { compareView } from "./views/compare.js";
import { deviceView } from "./views/device.js";
import { devicesView } from "./views/devices.js";
import { packsView } from "./views/packs.js";
import { pairView } from "./views/pair.js";
import { promptsView } from "./views/prompts.js";
import { runView } from "./views/run.js";
import { runsView } from "./views/runs.js";
import { signInView } from "./views/sign-in.js";
import { startView } from "./views/start.js";
import { testView } from "./views/test.js";
import { violationsView } from "./views/violations.js";

/**
 * Each view's path, and the section that it is in.
 * @type {[RegExp, string, View][]}
 */
const ROUTES = [
  [/^(?:runs)?$/, "runs", runsView],
  [/^runs\/([^/]+)$/, "runs", runView],
  [/^runs\/([^/]+)\/test$/, "runs", testView],
  [/^compare$/, "runs", compareView],
  [/^devices$/, "devices", devicesView],
  [/^devices\/([^/]+)$/, "devices", deviceView],
  [/^pair(?:\/([^/]+))?$/, "devices", pairView],
  [/^packs$/, "packs", packsView],
  [/^packs\/([^/]+)\/([^/]+)$/, "packs", startView],
  [/^prompts$/, "prompts", promptsView],
  [/^violations$/, "violations", violationsView],
];

const main = fixture("main");
let visiting = new AbortController();
let shownPath = "";

/** @param {Content} content @param {boolean} isSameView Only the query has changed. */
function present(content, isSameView) {
  const typingIn = isSameView && main.querySelector("input:focus, select:focus");
  main.replaceChildren();
  fill(main, content);
  const title = main.querySelector("h1, h2");
  document.title = title && title.firstChild ? `${title.firstChild.textContent} · Relaylab` : "Relaylab";
  const first = main.querySelector(typingIn ? `[name=${typingIn.getAttribute("name")}]` : "[autofocus]");
  scrollTo(0, 0);
  (first instanceof HTMLElement ? first : main).focus({ preventScroll: true });
  main.removeAttribute("aria-busy");
}

/** @param {Error} error */
function failure(error) {
  const retry = h("button", { click: () => location.reload() }, "Try again");
  return card("", nothing("This page cannot be shown", error.message, retry));
}

/** @param {Identity} me */
async function visit(me) {
  visiting.abort();
  visiting = new AbortController();
  const { signal } = visiting;
  const [, path = "", search = ""] = /^#?\/?([^?]*?)\/?(\?.*)?$/.exec(location.hash) || [];
  const [pattern, section, view] = ROUTES.find(([candidate]) => candidate.test(path)) || [];
  for (const link of document.querySelectorAll("nav a")) {
    if (link.getAttribute("href") === `#/${section}`) link.setAttribute("aria-current", "page");
    else link.removeAttribute("aria-current");
  }
  main.setAttribute("aria-busy", "true");
  const build = async () => {
    if (!pattern || !view) return card("", nothing("There is no such page", "Choose a section at the top."));
    const parts = (pattern.exec(path) || []).slice(1).map((part) => decodeURIComponent(part || ""));
    return view({ parts, query: Object.fromEntries(new URLSearchParams(search)), me, signal });
  };
  const content = await build().catch(failure);
  if (signal.aborted) return;
  present(content, path === shownPath);
  shownPath = path;
}

/** @param {Identity} me */
function enter(me) {
  fixture("nav").hidden = false;
  fill(fixture("#account"),
    h("span", { class: "faint" }, me.name === me.role ? me.name : `${me.name} (${me.role})`),
    h("button", { class: "plain", click: signOut }, "Sign out"));
  addEventListener("hashchange", () => visit(me));
  visit(me);
  const showWaiting = (/** @type {Prompt[]} */ prompts) =>
    Object.assign(fixture("#waiting"), { textContent: prompts.length, hidden: prompts.length === 0 });
  // The view reports an outage; this count need not.
  live(new AbortController().signal, () => get("prompts").catch(() => []), showWaiting);
}

/** @param {Error} error */
function refuseLink(error) {
  visiting.abort();
  const onward = h("button", { click: () => location.reload() }, "Continue");
  present(card("", nothing("This link does not sign you in", error.message, onward)), false);
}

// A link opened in a tab that shows the dashboard loads no new page. This listener comes before the views' own.
addEventListener("hashchange", (event) => {
  const token = takeToken();
  if (!token) return;
  event.stopImmediatePropagation();
  signIn(token, false).then(() => location.reload(), refuseLink);
});

const linked = takeToken();
if (linked) signIn(linked, false).then(enter, refuseLink);
else if (storedToken()) get("identity").then(enter, (error) => present(failure(error), false));
else present(signInView(enter), false);
