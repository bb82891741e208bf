// Artifacts that are pictures, such as a scenario's screenshot or the explorer's map.

import { request } from "./api.js";
import { h } from "./dom.js";
import { path } from "./links.js";

/** @type {Record<string, string>} */
const TYPES = { png: "image/png", jpg: "image/jpeg", jpeg: "image/jpeg", svg: "image/svg+xml" };
const MOST_SHOWN = 20, LARGEST_BYTES = 32 << 20;

const typeOf = (/** @type {Artifact} */ { name }) => TYPES[name.split(".").pop() || ""];

/**
 * A `blob:` address has the dashboard's origin, in which an SVG opened by itself could run scripts. `data:` has none.
 * @param {Artifact} artifact
 */
function picture(artifact) {
  const image = h("img", { alt: artifact.name }), reader = new FileReader();
  reader.onload = () => image.setAttribute("src", String(reader.result));
  request("GET", path`artifacts/${artifact.sha256}`).then((response) => response.blob()).then(
    (blob) => reader.readAsDataURL(new Blob([blob], { type: typeOf(artifact) })),
    (error) => image.replaceWith(error.message));
  return h("figure", { class: "picture" }, h("figcaption", { class: "faint" }, artifact.name), image);
}

/** @param {Artifact[]} artifacts */
export const pictures = (artifacts) =>
  artifacts.filter((artifact) => typeof typeOf(artifact) === "string" && artifact.size <= LARGEST_BYTES)
    .slice(0, MOST_SHOWN).map(picture);
