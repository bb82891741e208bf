// Shows the plots that the relay draws. They arrive as trees of elements, so no string becomes markup.

import { h } from "./dom.js";
import { card } from "./parts.js";

/** @param {PlotNode} node @param {boolean} inSvg @returns {Element} */
function build({ tag, attributes = {}, text = "", children = [] }, inSvg) {
  const isSvg = inSvg || tag === "svg";
  const element = isSvg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
  element.textContent = text;
  element.append(...children.map((child) => build(child, isSvg)));
  return element;
}

/** @param {string} title @param {PlotNode[]} nodes @param {string} key */
const plotCard = (title, nodes, key) => nodes.length > 0 &&
  card(title, nodes.map((node) => build(node, false)), h("p", { class: "legend" }, key));

/** @param {Plots} plots */
export const distributionCard = ({ distributions }) => plotCard("Measurements", distributions,
  "Bars count samples. The dot is the median, with its 95% interval. A dashed line is the limit.");

/** @param {Plots} plots @param {string} device */
export const trendCard = ({ trends }, device) => plotCard(`Trend on ${device}`, trends,
  "Each run's median, with its 95% interval; this run's dot is larger. A dashed line is the limit.");
