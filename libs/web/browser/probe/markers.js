// Learns how an app marks its focus. A token is a class, an attribute or a style, written as a selector; a marker is a
// token that moves with the keys. Names are only a first guess, which the first moves bear out or overturn.
/* exported markers, tokensOf, hintOf, study, takeMisreading, isNativeProven, RESTING */
/* global aftermath, changeCount, depthOf, framedBy, idOf, isAttached, isInSight, isObscured, isShown, matches, nativeFocus, noteOf, related,
   select, share, toList */

/** It stays put while the focus is elsewhere. */
var RESTING = 0;
var GUESSED = 1;
var PROVEN = 2;
var SUREST_HINT = 4;
var MOST_SCANNED = 5000;

/** @type {Record<string, number>} */
var markers = {};
/** Whether arrow keys have been seen to move `activeElement`. */
var isNativeProven = false;
var wasMisread = false;

/** @param {string} name @param {string | null} value @returns {string[]} */
function tokensOf(name, value) {
  if (value === null) return [];
  if (name === "class") {
    return (value.match(/\S+/g) || []).map(function (word) {
      return /^[a-z_][\w-]*$/i.test(word) ? "." + word : "[class~=" + JSON.stringify(word) + "]";
    });
  }
  if (name === "style") {
    return (value.match(/(^|\s)(border|outline|background|box-shadow|color)[\w-]*:[^;"]{1,60}(?=;|$)/g) || []).map(function (part) {
      return "[style*=" + JSON.stringify(part.trim()) + "]";
    });
  }
  var isState = /^(data-[\w-]+|aria-selected|aria-current|[\w-]*(focus|select|active)[\w-]*)$/.test(name);
  return isState && /^[\w-]{0,20}$/.test(value) ? ["[" + name + '="' + value + '"]'] : [];
}

/** How strongly a token's name suggests the focus.
 * @param {string} token */
function hintOf(token) {
  var name = token.replace(/^\[[\w-]+="(?!(true|1|yes)?"\])/, "");
  if (/^\[style|(un|de|in|non?|not)[-_]?(focus|select|activ)|(focus|select)able|within|focus-visible/i.test(name)) return 0;
  return /focus/i.test(name) ? SUREST_HINT : /highlight/i.test(name) ? 3 : /selected/i.test(name) ? 2 : /active|current|hover/i.test(name) ? 1 : 0;
}

/** An attribute with many values, such as an id, also wanders from element to element when a list reuses them.
 * @param {string} token */
function isFlag(token) {
  var name = (/^\[([\w-]+)=/.exec(token) || [])[1];
  /** @type {Record<string, boolean>} */
  var values = {};
  return !name || select("[" + name + "]").every(function (element) {
    values["=" + element.getAttribute(name)] = true;
    return Object.keys(values).length <= 2;
  });
}

/** @typedef {Record<string, Element[]>} Holders */

/** @param {Holders} holders @param {string} token @param {Element} element */
function addHolder(holders, token, element) {
  if (element !== document.body && element !== document.documentElement) (holders[token] = holders[token] || []).push(element);
}

/** @param {Element[]} roots @param {Holders} holders */
function addTrees(roots, holders) {
  var left = MOST_SCANNED;
  /** @type {Record<number, boolean>} */
  var seen = {};
  roots.forEach(function (root) {
    [root].concat(left > 0 ? toList(root.querySelectorAll("*")) : []).forEach(function (element) {
      if (left-- <= 0 || !element.attributes.length || seen[noteOf(element).serial]) return;
      seen[noteOf(element).serial] = true;
      toList(element.attributes).forEach(function (attribute) {
        tokensOf(attribute.name, attribute.value).forEach(function (token) {
          addHolder(holders, token, element);
        });
      });
    });
  });
}

/** The tokens that elements have gained and lost since the input. `written` has the gains of elements that were there. */
function findShifts() {
  var shifts = { gained: /** @type {Holders} */ ({}), lost: /** @type {Holders} */ ({}), written: /** @type {Holders} */ ({}) };
  addTrees(aftermath.number ? aftermath.added.filter(isAttached) : [document.documentElement], shifts.gained);
  addTrees(aftermath.removed.filter(function (element) {
    return !isAttached(element);
  }), shifts.lost);
  aftermath.attributes.forEach(function (change) {
    var element = change.element;
    var before = tokensOf(change.name, change.before);
    var after = isAttached(element) ? tokensOf(change.name, element.getAttribute(change.name)) : [];
    after.forEach(function (token) {
      var isRewrite = change.name !== "class" && hintOf(token) === SUREST_HINT;
      if (before.indexOf(token) >= 0 && !isRewrite) return;
      if ((shifts.gained[token] || []).indexOf(element) < 0) addHolder(shifts.gained, token, element);
      addHolder(shifts.written, token, element);
    });
    before.forEach(function (token) {
      if (after.indexOf(token) < 0 && (shifts.lost[token] || []).indexOf(element) < 0) addHolder(shifts.lost, token, element);
    });
  });
  return shifts;
}

/** Whether an app that draws everything anew has only put the same thing back.
 * @param {Element} gone @param {Element} come */
function isRedrawn(gone, come) {
  /** @param {Element} element */
  function place(element) {
    return element.parentElement ? toList(element.parentElement.children).indexOf(element) : noteOf(element).index;
  }
  return !isAttached(gone) && gone.textContent === come.textContent && place(gone) === place(come);
}

/** The likeliest by name; then the innermost, as a row is marked along with its tile; then the largest.
 * @param {string[]} tokens @param {Holders} gained */
function likeliest(tokens, gained) {
  return tokens.sort(function (a, b) {
    var first = gained[a][0], second = gained[b][0];
    var nesting = related(first, second) ? depthOf(second) - depthOf(first) : 0;
    return hintOf(b) - hintOf(a) || nesting || share(second) - share(first);
  })[0];
}

/** @param {Element} element */
function markersOn(element) {
  return Object.keys(markers).filter(function (token) {
    return markers[token] > RESTING && matches(element, token);
  });
}

/** The focus has left `origin`. If it was thought to be elsewhere, the guesses that put it there were wrong.
 * @param {Element | null} origin */
function correctGuesses(origin) {
  var thought = aftermath.focusBefore;
  if (origin && thought && (!isAttached(origin) || related(origin, thought))) return;
  var wrong = (thought && isAttached(thought) ? markersOn(thought) : []).filter(function (token) {
    return markers[token] === GUESSED;
  });
  wrong.forEach(function (token) {
    markers[token] = RESTING;
  });
  if (wrong.length || origin) wasMisread = true;
}

/** @param {ReturnType<typeof findShifts>} shifts @returns {boolean} Whether a marker has moved. */
function learnFromMove(shifts) {
  var moved = Object.keys(shifts.gained).filter(function (token) {
    var come = shifts.gained[token], gone = shifts.lost[token] || [];
    if (come.length !== 1 || gone.length !== 1 || come[0] === gone[0] || isRedrawn(gone[0], come[0])) return false;
    return markers[token] > RESTING || (aftermath.arrow >= 0 && (hintOf(token) > 0 || (select(token).length === 1 && isFlag(token))));
  });
  var known = moved.filter(function (token) {
    return markers[token] === PROVEN;
  });
  var token = likeliest(known.length ? known : moved, shifts.gained);
  if (!token || markers[token] === PROVEN || aftermath.arrow < 0) return Boolean(token);
  if (markers[token] !== GUESSED) correctGuesses(shifts.lost[token][0]);
  markers[token] = PROVEN;
  return true;
}

/** The focus may have passed to a part of the app that marks it in another way, or have only just appeared.
 * @param {ReturnType<typeof findShifts>} shifts */
function guessFromGains(shifts) {
  var before = aftermath.focusBefore;
  var stays = before && !isObscured(before) && (before === nativeFocus() || markersOn(before).length > 0) ? before : null;
  var isArrow = aftermath.arrow >= 0;
  Object.keys(shifts.lost).forEach(function (token) {
    if (stays && !(token in markers) && shifts.lost[token].indexOf(stays) < 0) markers[token] = RESTING;
  });
  var token = likeliest(Object.keys(shifts.gained).filter(function (token) {
    var hint = hintOf(token), isWritten = token in shifts.written;
    if (token in markers || (stays && !isArrow && hint < SUREST_HINT)) return false;
    if (!hint && !(isArrow && isWritten && token.indexOf("[style") < 0 && isFlag(token))) return false;
    var holders = isWritten && hint === SUREST_HINT ? shifts.written[token] : select(token).filter(isShown);
    shifts.gained[token] = holders;
    return holders.length === 1 && share(holders[0]) < 0.6 && isInSight(holders[0]) && !(stays && related(stays, holders[0]));
  }), shifts.gained);
  if (token) markers[token] = GUESSED;
}

/** Some apps move one frame over their views. */
function learnFrame() {
  aftermath.attributes.some(function (change) {
    if (change.name !== "style" || framedBy(change.element) === change.element) return false;
    markers[idOf(change.element)] = PROVEN;
    return (wasMisread = true);
  });
}

/** Brings `markers` up to date with what has followed the input. */
function study() {
  var active = nativeFocus();
  var hasNativeMove = active && aftermath.number > 0 && active !== aftermath.activeBefore && isShown(active);
  if (hasNativeMove && aftermath.arrow >= 0) {
    if (!isNativeProven && aftermath.focusBefore !== aftermath.activeBefore) correctGuesses(null);
    isNativeProven = true;
  }
  if (aftermath.isStudied || (hasNativeMove && isNativeProven)) return;
  aftermath.isStudied = true;
  var shifts = findShifts();
  var gainedMarkers = Object.keys(shifts.gained).filter(function (token) {
    return markers[token] > RESTING && shifts.gained[token].some(isShown);
  });
  if (!learnFromMove(shifts) && !gainedMarkers.length && !(active && share(active) < 0.6 && (!aftermath.number || hasNativeMove) && isInSight(active))) {
    if (aftermath.arrow >= 0 && !aftermath.focusBefore && !active) learnFrame();
    guessFromGains(shifts);
  }
  // Elements that came with their token never had it written.
  Object.keys(shifts.gained).forEach(function (token) {
    if (!(markers[token] > RESTING) || token in shifts.written) return;
    shifts.gained[token].forEach(function (element) {
      noteOf(element).gains[token] = noteOf(element).gains[token] || [aftermath.number, changeCount];
    });
  });
}

function takeMisreading() {
  var answer = wasMisread;
  wasMisread = false;
  return answer;
}
