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
function row(run, test, devices) {
  const cells = devices.map(() => document.createElement("td"));
  for (const group of test.groups) {
    const mark = markOf(group), { sign, label } = MARKS[mark];
    const model = h("b", { class: mark, title: label }, sign);
    group.devices.forEach((column) => cells[column].append(model.cloneNode(true)));
  }
  // Thousands of links would be slow to draw and to tab through. The name's link leads to every device's result.
  const click = (/** @type {MouseEvent} */ { target }) => {
    const column = cells.findIndex((cell) => cell.firstChild && cell.contains(/** @type {Node} */ (target)));
    if (column >= 0) location.hash = testLink(run, test.name, devices[column].name);
  };
  const title = h("a", { href: testLink(run, test.name) }, test.name);
  return h("tr", { click }, h("th", { scope: "row" }, title, hint(test, devices)), cells);
}

/**
 * Why the test is where it is. In a wide table its worst cell may be out of sight.
 * @param {MatrixTest} test @param {Matrix["devices"]} devices
 */
function hint({ message, groups: [worst] }, devices) {
  const mark = worst ? markOf(worst) : "passed", isNamed = devices.length > MOST_SPACIOUS && mark !== "passed";
  const where = () => (worst.devices.length > 1 ? `${worst.devices.length} devices` : devices[worst.devices[0]].name);
  return (isNamed || message) && h("small", {},
    isNamed && h("b", { class: mark }, `${MARKS[mark].label} on ${where()} `), message && message.split("\n")[0]);
}
