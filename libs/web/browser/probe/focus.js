// Where the focus is, and which screen shows.
/* exported nativeFocus, findFocus, lastFocus, viewOf, kindOf, currentScreen, watchFocus */
/* global RESTING, aftermath, contentOf, depthOf, framedBy, isOpaque, hintOf, idOf, isInSight, isNativeProven, isShown, labelOf, markers, noteOf,
   select, setup, study, tokensOf */

var NATIVE_RANK = 9;
/** The number of the input at which `activeElement` last changed. */
var nativeGain = 0;
/** @type {Element | null} */
var lastFocus = null;
var wasOutOfSight = false;

function watchFocus() {
  addEventListener("focus", function (event) {
    if (event.target !== window) nativeGain = aftermath.number;
  }, true);
}

function nativeFocus() {
  var element = document.activeElement;
  while (element && element.shadowRoot && element.shadowRoot.activeElement) element = element.shadowRoot.activeElement;
  if (!element || element === document.body || element === document.documentElement) return null;
  return document.getElementById(element.getAttribute("aria-activedescendant") || "") || element;
}

/** What the app's function returns, or its value. `undefined` while the app has no such thing.
 * @param {string} path */
function callHook(path) {
  var owner = /** @type {any} */ (null), value = /** @type {any} */ (window);
  var isThere = path.replace(/\(\)$/, "").split(".").every(function (name) {
    owner = value;
    return owner != null && name in Object(owner) && ((value = owner[name]), true);
  });
  return !isThere ? undefined : (typeof value === "function" ? value.call(owner) : value) || null;
}

/** @typedef {{element: Element, input: number, rank: number, order: number, isInSight?: boolean}} Candidate */

/** @param {string} token @returns {Candidate[]} */
function holdersOf(token) {
  return select(token).map(function (element) {
    var gain = noteOf(element).gains[token] || [0, 0];
    return { element: isOpaque(element) ? element : framedBy(element), input: gain[0], rank: hintOf(token) + (markers[token] || 0) * 2, order: gain[1] };
  });
}

/** The latest to be marked wins. One out of sight counts only if the focus went to it there.
 * @param {Candidate[]} candidates */
function choose(candidates) {
  var chosen = /** @type {Candidate | null} */ (null);
  candidates.sort(function (a, b) {
    return b.input - a.input || b.rank - a.rank || b.order - a.order;
  }).some(function (candidate) {
    if (chosen && (chosen.isInSight ? !chosen.element.contains(candidate.element) : candidate.input < chosen.input)) return false;
    candidate.isInSight = isInSight(candidate.element);
    var isFresh = candidate.input === aftermath.number || (candidate.element === lastFocus && wasOutOfSight);
    if (candidate.isInSight || (isFresh && !chosen)) chosen = candidate;
    return chosen === candidate && candidate.rank === NATIVE_RANK && isNativeProven;
  });
  wasOutOfSight = Boolean(chosen && !chosen.isInSight);
  return chosen && chosen.element;
}

/** @returns {Element | string | null} A hook may name the focus without an element. */
function findFocus() {
  var sensing = setup.sensing || { focus: null, focus_hook: null };
  var hooked = callHook(sensing.focus_hook || "relaylabFocus");
  if (Array.isArray(hooked)) {
    hooked = hooked.map(function (part) {
      return typeof part === "object" ? part.ref || part.id || part.constructor.name : part;
    }).join("/");
  }
  if (sensing.focus_hook || hooked !== undefined) {
    lastFocus = hooked && hooked.nodeType ? hooked : null;
    return lastFocus || (hooked ? String(hooked) : null);
  }
  if (sensing.focus) return (lastFocus = choose(holdersOf(sensing.focus)));
  study();
  var active = nativeFocus();
  var candidates = active ? [{ element: active, input: nativeGain, rank: NATIVE_RANK, order: 0 }] : [];
  Object.keys(markers).forEach(function (token) {
    if (markers[token] > RESTING) candidates = candidates.concat(holdersOf(token));
  });
  return (lastFocus = choose(candidates));
}

/** @param {Element} element */
function kindOf(element) {
  var lasting = tokensOf("class", element.getAttribute("class")).filter(function (token) {
    return !(markers[token] > RESTING) && !/focus(ed)?$|\d/i.test(token);
  });
  var isChosen = /^(true|page)/.test(element.getAttribute("aria-current") || element.getAttribute("aria-selected") || "");
  return element.localName + lasting.join("") + (isChosen ? ":chosen" : "") + "@" + depthOf(element);
}

/** @param {Element | string} focus */
function viewOf(focus) {
  if (typeof focus === "string") return { id: focus };
  for (var grown = /** @type {Element | null} */ (focus); grown && !noteOf(grown).isGrown; ) grown = grown.parentElement;
  return { id: idOf(focus), label: labelOf(focus), content: contentOf(focus), kind: kindOf(focus), object: noteOf(focus).serial, is_grown: Boolean(grown) };
}

/** @param {Element} screen */
function isOnTop(screen) {
  var box = screen.getBoundingClientRect();
  var over = document.elementFromPoint(box.left + box.width / 2, box.top + box.height / 2);
  while (over && !over.hasAttribute("data-screen")) over = over.parentElement;
  return over === screen;
}

function currentScreen() {
  var hook = setup.sensing && setup.sensing.screen_hook;
  var hooked = callHook(hook || "relaylabScreen");
  if (hook || hooked) return String(hooked || "");
  var shown = select("[data-screen]").filter(function (screen) {
    return screen.getClientRects().length > 0 && (screen === document.body || isShown(screen));
  });
  var inSight = shown.length > 1 ? shown.filter(isInSight) : [];
  var screen = inSight.filter(isOnTop).pop() || inSight.pop() || shown.pop();
  return screen ? screen.getAttribute("data-screen") || "" : location.hash.replace(/^#!?|\?.*/g, "") || location.pathname;
}
