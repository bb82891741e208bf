// The device-by-test table.

import { h } from "./dom.js";
import { counted } from "./format.js";
import { runLink, testLink } from "./links.js";
import { MARKS, markOf } from "./status.js";

/** With more devices than this, their names stand upright. */
const MOST_SPACIOUS = 8;

/** @param {string} run @param {Matrix} matrix */
export function matrixTable(run, { devices, tests }) {
  const titles = devices.map(({ name, trouble }) => {
    const title = trouble ? `${name}: ${counted(trouble, "test")} did not pass` : name;
    const link = h("a", { href: runLink(run, { device: name }), class: trouble > 0 && "failed", title }, name);
    return h("th", { scope: "col" }, link);
  });
  const marks = new Set(tests.flatMap((test) => test.groups.map(markOf)));
  const legend = Object.entries(MARKS).filter(([mark]) => marks.has(/** @type {keyof MARKS} */ (mark)));
  return [
    h("div", { class: "scroll" }, h("table", { class: devices.length > MOST_SPACIOUS ? "matrix crowded" : "matrix" },
      h("thead", {}, h("tr", {}, h("th", { scope: "col" }, "Test"), titles)),
      h("tbody", {}, tests.map((test) => row(run, test, devices))))),
    h("div", { class: "legend row" },
      legend.map(([mark, { sign, label }]) => h("span", { class: mark }, h("b", {}, sign), label))),
  ];
}

/** @param {string} run @param {MatrixTest} test @param {Matrix["devices"]} devices */
function row(run, { name, message, groups }, devices) {
  const href = testLink(run, name), cells = devices.map(() => h("td"));
  for (const group of groups) {
    const mark = markOf(group), { sign, label } = MARKS[mark];
    // The keyboard stops once in a row: the test's page lists every device.
    const model = h("a", { class: mark, title: label, "aria-label": label, tabindex: -1 }, sign);
    for (const column of group.devices) {
      const link = /** @type {HTMLElement} */ (model.cloneNode(true));
      link.setAttribute("href", `${href}&device=${encodeURIComponent(devices[column].name)}`);
      cells[column].append(link);
    }
  }
  const title = h("th", { scope: "row" }, h("a", { href }, name), message && h("small", {}, message.split("\n")[0]));
  return h("tr", {}, title, cells);
}
