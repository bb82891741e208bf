// What an element is called, and whether a viewer can see it.
/* exported noteOf, select, matches, idOf, labelOf, contentOf, isShown, isInSight, isObscured, isAttached, share,
   related, depthOf, framedBy, isOpaque, pointsOn, toList */

var serials = 0;
var NAMING_ATTRIBUTES = ["id", "data-testid", "data-id", "data-key"];
var MADE_UP_NAME = /^(ember|ext-|yui|react|radix|mui-|ui-id-|headlessui|[:_\u00ab]r)|^\d{6,}$|\d{10}/;
var LONGEST_LABEL = 100;

/** @template T @param {ArrayLike<T>} items @returns {T[]} */
function toList(items) {
  return Array.prototype.slice.call(items);
}

/** @param {Element} element @returns {Note} */
function noteOf(element) {
  var holder = /** @type {any} */ (element);
  if (!holder.relaylabNote) Object.defineProperty(holder, "relaylabNote", { value: { serial: ++serials, gains: {} } });
  return holder.relaylabNote;
}

/** @param {string} selector @returns {Element[]} */
function select(selector) {
  return toList(document.querySelectorAll(selector));
}

/** @param {Element} element @param {string} selector */
function matches(element, selector) {
  return (element.matches || element.webkitMatchesSelector).call(element, selector);
}

/** @param {Element} element @returns {Element | null} */
function parentOf(element) {
  return element.parentElement || (element.parentNode && /** @type {any} */ (element.parentNode).host) || null;
}

/** @param {Element} element */
function isAttached(element) {
  return element.isConnected === undefined ? document.documentElement.contains(element) : element.isConnected;
}

/** @param {Element} a @param {Element} b */
function related(a, b) {
  return a.contains(b) || b.contains(a);
}

/** @param {Element} element */
function depthOf(element) {
  for (var depth = 0, outer = parentOf(element); outer; outer = parentOf(outer)) depth++;
  return depth;
}

/** @param {Element} element @returns {string | null} */
function uniqueName(element) {
  for (var i = 0; i < NAMING_ATTRIBUTES.length; i++) {
    var value = element.getAttribute(NAMING_ATTRIBUTES[i]);
    if (!value || MADE_UP_NAME.test(value) || /[\n\\]/.test(value)) continue;
    var isPlainId = i === 0 && /^[a-z_][\w-]*$/i.test(value);
    var selector = isPlainId ? "#" + value : "[" + NAMING_ATTRIBUTES[i] + "=" + JSON.stringify(value) + "]";
    var found = document.querySelectorAll(selector);
    if (found.length === 1 && found[0] === element) return selector;
  }
  return null;
}

/** A selector of this element alone. Classes come and go with the focus, so it has none.
 * @param {Element} element @returns {string} */
function idOf(element) {
  var parent = parentOf(element);
  var name = uniqueName(element);
  if (name || !parent || element === document.body) return name || element.localName;
  for (var place = 1, other = element.previousElementSibling; other; other = other.previousElementSibling) {
    if (other.localName === element.localName) place++;
  }
  return idOf(parent) + (element.parentElement ? " > " : " >>> ") + element.localName + ":nth-of-type(" + place + ")";
}

/** @param {Element} element */
function labelOf(element) {
  var picture = element.localName === "img" ? element : element.querySelector("img[alt]");
  var text = element.getAttribute("aria-label") || /** @type {HTMLElement} */ (element).innerText || element.textContent;
  var label = (text || "").trim() || element.getAttribute("placeholder") || (picture && picture.getAttribute("alt")) || "";
  return label.replace(/\s+/g, " ").slice(0, LONGEST_LABEL).trim();
}

/** @param {Element} element */
function contentOf(element) {
  if (noteOf(element).isRestless) return "";
  var picture = element.localName === "img" ? element : element.querySelector("img");
  var text = labelOf(element).replace(/\d{1,2}:\d\d(:\d\d)?(\.\d+)?( ?[ap]m)?|\d{10,}/gi, "\u2026");
  var source = (picture && picture.getAttribute("src")) || /** @type {HTMLElement} */ (element).style.backgroundImage;
  return text || element.getAttribute("data-index") || (source || "").slice(-LONGEST_LABEL);
}

/** What is drawn in it: its shadow root's children, or those that a slot is given.
 * @param {Element} element @returns {Element[]} */
function drawnChildren(element) {
  var slot = /** @type {HTMLSlotElement} */ (element);
  return slot.assignedElements ? slot.assignedElements({ flatten: true }) : toList((element.shadowRoot || element).children);
}

/** An element with `display: contents` has no box, though its own text has.
 * @param {Element} element */
function ownTextBoxes(element) {
  return toList((element.shadowRoot || element).childNodes).filter(function (node) {
    return node.nodeType === 3;
  }).map(function (node) {
    var range = document.createRange();
    range.selectNode(node);
    return range.getBoundingClientRect();
  }).filter(function (box) {
    return box.width > 1;
  });
}

/** With that of all that is around it.
 * @param {Element} element */
function opacityOf(element) {
  var opacity = 1;
  for (var outer = /** @type {Element | null} */ (element); outer; outer = outer.assignedSlot || parentOf(outer)) {
    var style = getComputedStyle(outer);
    opacity *= Number(style.opacity);
    if (/^(inset\((50|100)%\)|circle\(0(px|%)?[ )])/.test(style.clipPath) || /opacity\(0\)/.test(style.filter)) return 0;
  }
  return opacity;
}

/** Whether it is drawn, on the screen or off it.
 * @param {Element} element @returns {boolean} */
function isShown(element) {
  var box = element.getBoundingClientRect();
  var style = getComputedStyle(element);
  var isBoxless = style.display === "contents";
  if (style.visibility !== "visible" || !(isBoxless || element.getClientRects().length)) return false;
  // A closed `details` keeps the boxes of what it hides.
  var check = /** @type {any} */ (element).checkVisibility;
  if (opacityOf(element) < 0.02 || (check && !isBoxless && !check.call(element))) return false;
  if (isBoxless) return ownTextBoxes(element).length > 0 || drawnChildren(element).some(isShown);
  // A box without a size may hold positioned ones.
  return (box.width > 1 && box.height > 1) || (style.overflow === "visible" && drawnChildren(element).some(isShown));
}

/** The part that the screen and the boxes around it leave.
 * @param {Element} element */
function exposedBox(element) {
  var own = element.getBoundingClientRect();
  var box = { left: Math.max(own.left, 0), top: Math.max(own.top, 0), right: Math.min(own.right, innerWidth), bottom: Math.min(own.bottom, innerHeight) };
  var position = getComputedStyle(element).position;
  for (var outer = parentOf(element); outer && outer !== document.body && position !== "fixed"; outer = parentOf(outer)) {
    var style = getComputedStyle(outer);
    if (position === "absolute" && style.position === "static") continue;
    position = style.position;
    if (style.overflow === "visible" || outer === document.documentElement) continue;
    var edge = outer.getBoundingClientRect();
    box = { left: Math.max(box.left, edge.left), top: Math.max(box.top, edge.top), right: Math.min(box.right, edge.right), bottom: Math.min(box.bottom, edge.bottom) };
  }
  return box;
}

/** How much of the screen it takes, from 0 to 1.
 * @param {Element} element */
function share(element) {
  var box = exposedBox(element);
  return (Math.max(box.right - box.left, 0) * Math.max(box.bottom - box.top, 0)) / (innerWidth * innerHeight);
}

/** @param {HTMLImageElement} image */
function hasNoHoles(image) {
  var brush = document.createElement("canvas").getContext("2d");
  if (!brush || !image.naturalWidth) return false;
  try {
    brush.drawImage(image, 0, 0, 8, 8);
    return toList(brush.getImageData(0, 0, 8, 8).data).every(function (value, index) {
      return index % 4 < 3 || value > 240;
    });
  } catch (fromAnotherOrigin) {
    return /\.jpe?g($|[?#])/i.test(image.src);
  }
}

/** A small picture over a view is mostly its artwork, so only one of nearly the screen's size counts.
 * @param {Element} element */
function isSplash(element) {
  if (share(element) <= 0.8) return false;
  if (element.localName === "img") return hasNoHoles(/** @type {HTMLImageElement} */ (element));
  var style = getComputedStyle(element);
  return /^\w+-gradient\(/.test(style.backgroundImage) && !/rgba|\//.test(style.backgroundImage) && style.backgroundSize === "auto";
}

/** @param {Element} element */
function isOpaque(element) {
  var style = getComputedStyle(element);
  var alpha = /^rgba\(.*, ([\d.]+)\)$/.exec(style.backgroundColor);
  var isFilled = style.backgroundColor !== "transparent" && (!alpha || Number(alpha[1]) > 0.95);
  return (isFilled || element.localName === "video" || isSplash(element)) && opacityOf(element) > 0.95;
}

/** The middle and two corners.
 * @param {Element} element */
function pointsOn(element) {
  var box = exposedBox(element);
  return [0.5, 0.1, 0.9].map(function (part) {
    return { x: box.left + (box.right - box.left) * part, y: box.top + (box.bottom - box.top) * part };
  });
}

/** @param {Element} element @param {(over: Element) => boolean} hides */
function isCoveredBy(element, hides) {
  return pointsOn(element).every(function (point) {
    var over = document.elementFromPoint(point.x, point.y);
    if (!over || element.contains(over) || over.shadowRoot) return false;
    // What takes no clicks is not found even when it is on top.
    if (getComputedStyle(element).pointerEvents === "none") return false;
    for (; over && !over.contains(element); over = over.parentElement) {
      if (hides(over) && isShown(over)) return true;
    }
    return false;
  });
}

/** @param {Element} element @returns {boolean} */
function isInSight(element) {
  if (!isAttached(element) || !isShown(element)) return false;
  var box = element.getBoundingClientRect();
  if (box.width <= 1 || box.height <= 1) {
    return drawnChildren(element).some(isInSight) || ownTextBoxes(element).some(function (text) {
      return text.right > 0 && text.bottom > 0 && text.left < innerWidth && text.top < innerHeight;
    });
  }
  return share(element) > 0 && !isCoveredBy(element, isOpaque);
}

/** Also behind a veil, as around a dialog.
 * @param {Element} element */
function isObscured(element) {
  return !isInSight(element) || isCoveredBy(element, function (over) {
    return share(over) > 0.8 && getComputedStyle(over).backgroundColor !== "rgba(0, 0, 0, 0)";
  });
}

/** The view of about its size that an empty, positioned element lies over; or else the element itself.
 * @param {Element} frame */
function framedBy(frame) {
  if (frame.children.length || (frame.textContent || "").trim() || !/absolute|fixed/.test(getComputedStyle(frame).position)) return frame;
  var box = frame.getBoundingClientRect();
  var under = document.elementsFromPoint ? document.elementsFromPoint(box.left + box.width / 2, box.top + box.height / 2) : [];
  return under.filter(function (element) {
    var own = element.getBoundingClientRect();
    return element !== frame && Math.abs(own.width / box.width - 1) < 0.3 && Math.abs(own.height / box.height - 1) < 0.3 && !element.contains(frame);
  }).pop() || frame;
}
