// Answers what a scenario's checks ask about the page.
/* exported answerProbe */
/* global idOf, isInSight, isOpaque, isShown, matches, pointsOn, related, select, setup, toList */

/** @param {ParentNode} root @returns {ShadowRoot[]} Those inside it, at any depth. */
function shadowRootsIn(root) {
  /** @type {ShadowRoot[]} */
  var found = [];
  toList(root.querySelectorAll("*")).forEach(function (element) {
    if (element.shadowRoot) found.push.apply(found, [element.shadowRoot].concat(shadowRootsIn(element.shadowRoot)));
  });
  return found;
}

/** In the page and in each shadow root. `HOST >>> INNER` goes into one, as the ids of views do.
 * @param {string} selector @returns {Element[]} */
function selectAnywhere(selector) {
  var roots = /** @type {ParentNode[]} */ ([document]).concat(shadowRootsIn(document));
  /** @type {Element[]} */
  var found = [];
  selector.split(">>>").forEach(function (part) {
    found = [];
    roots.forEach(function (root) {
      found = found.concat(toList(root.querySelectorAll(part)));
    });
    roots = /** @type {ParentNode[]} */ (found.map(function (host) {
      return host.shadowRoot;
    }).filter(Boolean));
  });
  return found;
}

/** @param {string | null | undefined} written @param {string} text */
function holdsText(written, text) {
  return (written || "").replace(/\u00ad/g, "").replace(/\s+/g, " ").indexOf(text) >= 0;
}

/** Whether a box without a size cuts it off, as a closed accordion does.
 * @param {Element} element */
function isFoldedAway(element) {
  for (var outer = /** @type {Element | null} */ (element); outer && outer !== document.body; outer = outer.parentElement) {
    var style = getComputedStyle(outer);
    var box = outer.getBoundingClientRect();
    if (style.overflow !== "visible" && style.display !== "contents" && (box.width < 1 || box.height < 1)) return true;
    // What is positioned may escape the boxes around it.
    if (/absolute|fixed/.test(style.position)) break;
  }
  return false;
}

/** Finds the covers that take no clicks, too. That restyles the page twice, which is too slow for the explorer.
 * @param {Element} element */
function isUnderAnyCover(element) {
  var page = /** @type {any} */ (document);
  if (!page.adoptedStyleSheets) return false;
  var own = toList(page.adoptedStyleSheets);
  var sheet = new CSSStyleSheet();
  sheet.insertRule("* { pointer-events: auto !important }");
  page.adoptedStyleSheets = own.concat(sheet);
  var isCovered = pointsOn(element).every(function (point) {
    var layers = document.elementsFromPoint(point.x, point.y);
    return layers.slice(0, Math.max(layers.indexOf(element), 0)).some(function (over) {
      return !element.contains(over) && isOpaque(over) && isShown(over);
    });
  });
  page.adoptedStyleSheets = own;
  return isCovered;
}

/** A child may undo its parent's `visibility`.
 * @param {Element} element */
function isPartlyInSight(element) {
  var parts = getComputedStyle(element).visibility === "visible" ? [element] : toList(element.querySelectorAll("*"));
  return parts.some(function (part) {
    return isInSight(part) && !isUnderAnyCover(part);
  });
}

/** A shadow host has the focus that is inside it.
 * @param {Element} focus @param {string} selector @returns {boolean} */
function hasFocusOn(focus, selector) {
  var host = focus.getRootNode && /** @type {ShadowRoot} */ (focus.getRootNode()).host;
  return matches(focus, selector) || (Boolean(host) && hasFocusOn(host, selector));
}

/** `innerText` leaves out most of what is hidden, but not what is transparent.
 * @param {Element} element @param {string} text @returns {boolean} */
function showsText(element, text) {
  /** @param {Element} holder */
  function hasText(holder) {
    // Asked directly, an element that is not drawn gives all of its text.
    return holdsText(/** @type {HTMLElement} */ (holder).innerText, text) && getComputedStyle(holder).display !== "none";
  }
  if (!hasText(element)) return false;
  var inner = toList(element.children).filter(hasText);
  return inner.length ? inner.some(function (child) {
    return showsText(child, text);
  }) : isShown(element) && !isFoldedAway(element);
}

/** `innerText` reaches neither into fields nor into shadow roots.
 * @param {string} text */
function isTextDrawn(text) {
  if (document.body && showsText(document.body, text)) return true;
  return selectAnywhere("input, textarea").some(function (element) {
    var field = /** @type {HTMLInputElement} */ (element);
    return /^(text|textarea|search|email|url|tel|number|button|submit)$/.test(field.type) && holdsText(field.value, text) && isShown(field);
  }) || shadowRootsIn(document).some(function (root) {
    return toList(root.childNodes).some(function (node) {
      if (node.nodeType === 1) return showsText(/** @type {Element} */ (node), text);
      return node.nodeType === 3 && holdsText(node.nodeValue, text) && isShown(root.host);
    });
  });
}

/** @param {Element | string | null} focus @param {string} entry A selector, or a piece of text. */
function isAround(focus, entry) {
  var view = typeof focus === "string" ? null : focus;
  if (!view) return false;
  try {
    if (select(entry).some(related.bind(null, view))) return true;
  } catch (notASelector) {
    // Then it is text alone.
  }
  return (view.textContent || "").replace(/\s+/g, " ").toLowerCase().indexOf(entry.toLowerCase()) >= 0;
}

/** @param {Query["probes"][0]} probe @param {Element | string | null} focus */
function answerProbe(probe, focus) {
  if (probe.text) return isTextDrawn(probe.text);
  if (probe.around) return isAround(focus, probe.around);
  if (probe.visible) return selectAnywhere(probe.visible).some(isPartlyInSight);
  var selector = probe.focus || "";
  if (typeof focus === "string") return selector === focus || selector === "*";
  if (selector.indexOf(">>>") >= 0) return focus !== null && idOf(focus) === selector;
  // A bad selector is an error whether or not anything has the focus.
  return focus ? hasFocusOn(focus, selector) : !(setup.sensing && setup.sensing.focus_hook) && matches(document.documentElement, selector) && false;
}
