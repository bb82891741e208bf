// Builds elements. Text only ever enters the page as text nodes and attribute values, so markup in it stays text.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean | null | undefined | ((event: any) => void)>} attributes
 *   A function listens to the event of that name.
 * @param {Content[]} content
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = {}, ...content) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value || value === 0) element.setAttribute(name, value === true ? "" : String(value));
  }
  append(element, content);
  return element;
}

/** @param {ParentNode} parent @param {Content} content */
function append(parent, content) {
  if (Array.isArray(content)) content.forEach((item) => append(parent, item));
  else if (content instanceof Node) parent.append(content);
  else if (content || content === 0) parent.append(String(content));
}

/**
 * Replaces an element's content, and keeps the reader's focus, scrolling and open sections.
 * @param {HTMLElement} parent @param {Content[]} content
 */
export function fill(parent, ...content) {
  /** @param {string} selector @returns {HTMLElement[]} */
  const all = (selector) => Array.from(parent.querySelectorAll(selector));
  /** @param {Element} control */
  const identify = (control) => control.getAttribute("href") || control.getAttribute("name") || control.textContent;
  const focused = document.activeElement && parent.contains(document.activeElement) && identify(document.activeElement);
  const scrolled = all(".scroll").map((box) => box.scrollLeft);
  const opened = all("details[open]").map((section) => section.id);

  const fresh = /** @type {HTMLElement} */ (parent.cloneNode(false));
  append(fresh, content);
  fresh.querySelectorAll("details[id]").forEach((one) => one.toggleAttribute("open", opened.includes(one.id)));
  // Drawing the same again would lose a selection.
  if (fresh.isEqualNode(parent)) return;
  parent.replaceChildren(...fresh.childNodes);
  all(".scroll").forEach((box, index) => scrolled[index] && (box.scrollLeft = scrolled[index]));
  const successor = focused && all("a, button, summary").find((control) => identify(control) === focused);
  if (successor) successor.focus({ preventScroll: true });
}

/**
 * An element that index.html is known to have.
 * @param {string} selector
 */
export function fixture(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}
