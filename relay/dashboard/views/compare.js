// What changed between two runs. The relay does the comparing.

import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { number, plain } from "../lib/format.js";
import { form, input } from "../lib/forms.js";
import { compareLink, path, runLink, testLink } from "../lib/links.js";
import { card, crumbs, heading, nothing, pager, table } from "../lib/parts.js";
import { badge } from "../lib/status.js";

/** @type {View} */
export async function compareView({ query }) {
  /** @type {Run | undefined} */
  const later = await (query.after ? get(path`runs/${query.after}`) : latestEnded({}));
  /** @type {Run | undefined} */
  const earlier = later &&
    await (query.before ? get(path`runs/${query.before}`) : latestEnded({ pack: later.pack, before: later.id }));

  const body = h("div");
  if (earlier && later) {
    // Two large runs take a moment to compare for the first time.
    fill(body, card("", h("p", { class: "faint", role: "status" }, "Comparing…")));
    get(path`runs/${later.id}/changes/${earlier.id}`, { offset: query.offset }).then(
      (page) => fill(body, changes(page, earlier.id, later.id, Boolean(query.offset))),
      (error) => fill(body, card("", nothing("These runs cannot be compared", error.message))));
  } else {
    fill(body, card("", nothing("Nothing to compare with", "Run the pack again, or type the numbers of two runs.")));
  }

  const link = (/** @type {Run} */ run) =>
    h("a", { href: runLink(run.id) }, `run ${run.id} (${run.pack} ${run.version})`);
  /** @param {string} label @param {string} name @param {Run | undefined} run */
  const choice = (label, name, run) => h("label", {}, `${label} `,
    input(name, { value: run && run.id, required: true, inputmode: "numeric", pattern: "[0-9]+", size: 4 }));
  const chooser = form(({ before, after }) => void (location.hash = compareLink({ before, after })),
    h("div", { class: "row" },
      choice("From", "before", earlier), choice("to", "after", later), h("button", {}, "Compare")));
  return [
    crumbs(["Runs", "#/runs"]),
    heading("Compare runs", earlier && later && ["From ", link(earlier), " to ", link(later)], chooser),
    body,
  ];
}

/** @param {Params} params @returns {Promise<Run | undefined>} */
async function latestEnded(params) {
  return (await get("runs", params)).find((/** @type {Run} */ run) => run.end);
}

/** @param {ComparisonPage} page @param {string} before @param {string} after @param {boolean} isLaterPage */
function changes(page, before, after, isLaterPage) {
  let offset = 0;
  const totals = page.kinds.map(({ kind, title, count }) => {
    const href = compareLink({ before, after, offset });
    offset += count;
    return h("li", { class: kind }, h("b", {}, number(count)), " ", h("a", { href }, title.toLowerCase()));
  });
  const status = (/** @type {Status | null} */ word) => (word ? badge(word) : h("span", { class: "faint" }, "absent"));
  const sections = page.kinds.map(({ kind, title }) => {
    const listed = page.changes.filter((change) => change.kind === kind);
    return listed.length > 0 && card(title, table(listed, [
      ["Test", (change) => [
        h("a", { href: testLink(change.after ? after : before, change.test, change.device) }, change.test),
        change.message && h("small", {}, plain(change.message).split("\n")[0].slice(0, 200)),
      ], "long"],
      ["Device", ({ device }) => device, "set"],
      ["Before", (change) => status(change.before), "set wide-only"],
      ["After", (change) => status(change.after), "set"],
    ]));
  });
  return [
    card("", h("ul", { class: "counts" }, totals,
      h("li", { class: "skipped" }, h("b", {}, number(page.unchanged)), " unchanged"),
      page.vanished > 0 && h("li", { class: "worse" }, h("b", {}, number(page.vanished)), " no longer measured"),
      page.worse > 0 && h("li", { class: "worse" }, h("b", {}, number(page.worse)), " ",
        h("a", { href: compareLink({ before, after, offset }) }, `measurement${page.worse === 1 ? "" : "s"} worse`)))),
    sections,
    page.measurements.length > 0 ? card("Measurements", measurementTable(page.measurements, after))
      : page.kinds.length === 0 && card("", nothing("No changes", "Every test ended as it did before.")),
    pager({
      "First page": isLaterPage && compareLink({ before, after }),
      "Next page": page.next !== null && compareLink({ before, after, offset: page.next }),
    }),
  ];
}

/** @param {MeasurementRow[]} rows @param {string} run */
function measurementTable(rows, run) {
  return table(rows, [
    ["Test", ({ test, device, name }) => [h("a", { href: testLink(run, test, device) }, test), h("small", {}, name)],
      "long"],
    ["Device", ({ device }) => device],
    ["Before", ({ before }) => before, "tight wide-only"],
    ["After", ({ after }) => after, "tight wide-only"],
    ["Change, with 95% uncertainty", ({ change, shift, meaning }) =>
      h("span", { class: "row" }, change, badge(shift, meaning))],
  ]);
}
