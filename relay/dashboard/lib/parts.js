// Pieces that many views are made of.

import { h } from "./dom.js";
import { withCode } from "./format.js";
import { badge } from "./status.js";

/** @param {Content} title @param {Content} [subtitle] @param {Content} [controls] */
export function heading(title, subtitle, controls) {
  return h("div", { class: "heading row" },
    h("div", {}, h("h1", { class: "row" }, title), subtitle && h("p", { class: "faint" }, subtitle)),
    h("div", { class: "row" }, controls));
}

/**
 * The way back up.
 * @param {[string, string][]} steps Each one's label and address.
 */
export const crumbs = (...steps) =>
  h("p", { class: "crumbs faint" }, steps.map(([label, href]) => [h("a", { href }, label), " / "]));

/** @param {string} title @param {Content[]} content */
export const card = (title, ...content) => h("section", { class: "card" }, title && h("h2", {}, title), content);

/**
 * An empty state.
 * @param {string} title @param {string} nextStep With commands in backticks. @param {Content} [more]
 */
export const nothing = (title, nextStep, more) =>
  h("div", { class: "nothing" }, h("h2", {}, title), h("p", {}, withCode(nextStep)), more);

/** @param {string} tone @param {Content[]} content */
export const note = (tone, ...content) => h("div", { class: `note ${tone}` }, content);

/** @param {Content[]} items */
export const dotted = (...items) => items.filter((item) => item).map((item, index) => [index > 0 && " · ", item]);

/** @param {string[]} names */
export const tags = (names) => h("span", { class: "row" }, names.map((name) => badge("tag", name)));

/** @param {[string, Content][]} entries */
export const pairs = (entries) => h("dl", {}, entries.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));

/**
 * @template Item
 * @param {Item[]} items
 * @param {[string, (item: Item) => Content, string?][]} columns
 *   Each one's title, content and class: `wide-only` leaves it out on a phone, and `long` breaks anywhere.
 */
export function table(items, columns) {
  const row = (/** @type {Item} */ item) =>
    h("tr", {}, columns.map(([, cell, kind]) => h("td", { class: kind }, cell(item))));
  return h("div", { class: "scroll" }, h("table", {},
    h("thead", {}, h("tr", {}, columns.map(([title, , kind]) => h("th", { class: kind }, title)))),
    h("tbody", {}, items.map(row))));
}

/**
 * Links to other pages of a list.
 * @param {Record<string, string | false | null | undefined>} links By label.
 */
export function pager(links) {
  const buttons = Object.entries(links).map(([label, href]) => href && h("a", { class: "button", href }, label));
  return h("div", { class: "pager row" }, buttons);
}
