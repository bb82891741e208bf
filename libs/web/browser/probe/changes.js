// What the page changes after each input.
/* exported aftermath, hasChanged, beginAftermath, noteChanges, changeCount, watchChanges */
/* global contentOf, idOf, isInBackground, nativeFocus, noteOf, now, toList, tokensOf */

/** More than this after one input is a new page, in which single changes mean nothing. */
var MOST_KEPT = 2000;
var MOST_MARKUP = 1000000;

var changeCount = 0;
var aftermath = emptyAftermath(0, -1, null);
var changeObserver = new (window.MutationObserver || /** @type {any} */ (window).WebKitMutationObserver)(takeIn);

function activeId() {
  var active = nativeFocus();
  return active ? idOf(active) : "";
}

/** What was drawn again as it was, or changed and changed back, does not count. */
function hasChanged() {
  return aftermath.hasChanged || aftermath.markupGone !== aftermath.markupCome || aftermath.attributes.some(function (change) {
    return change.before !== change.element.getAttribute(change.name);
  }) || aftermath.activeIdBefore !== activeId();
}

/** @param {ArrayLike<Node>} nodes */
function markupOf(nodes) {
  return toList(nodes).map(function (node) {
    return /** @type {Element} */ (node).outerHTML || node.nodeValue;
  }).join("");
}

/** @param {number} number @param {number} arrow @param {Element | null} focus @returns {Aftermath} */
function emptyAftermath(number, arrow, focus) {
  return {
    number: number,
    startedAt: now(),
    arrow: arrow,
    focusBefore: focus,
    contentBefore: focus ? contentOf(focus) : "",
    activeBefore: number ? nativeFocus() : null,
    attributes: [],
    added: [],
    removed: [],
    hasChanged: false,
    markupGone: "",
    markupCome: "",
    activeIdBefore: number ? activeId() : "",
    isStudied: false
  };
}

/** @param {number} arrow @param {Element | null} focus */
function beginAftermath(arrow, focus) {
  noteChanges();
  aftermath = emptyAftermath(aftermath.number + 1, arrow, focus);
}

function noteChanges() {
  takeIn(changeObserver.takeRecords());
}

/** @param {ArrayLike<Node>} nodes */
function elementsIn(nodes) {
  return /** @type {Element[]} */ (toList(nodes).filter(function (node) {
    return node.nodeType === 1;
  }));
}

/** @param {MutationRecord} record */
function stampGains(record) {
  var element = /** @type {Element} */ (record.target);
  var name = record.attributeName || "";
  // Some libraries write their attribute on each focus and never clear it, so a write counts even if nothing changes.
  var before = name === "class" || name === "style" ? tokensOf(name, record.oldValue) : [];
  tokensOf(name, element.getAttribute(name)).forEach(function (token) {
    if (before.indexOf(token) < 0) noteOf(element).gains[token] = [aftermath.number, changeCount];
  });
}

/** @param {MutationRecord} record */
function keep(record) {
  var element = /** @type {Element} */ (record.target);
  var name = record.attributeName;
  if (name) {
    var isKnown = aftermath.attributes.some(function (change) {
      return change.element === element && change.name === name;
    });
    if (!isKnown) aftermath.attributes.push({ element: element, name: name, before: record.oldValue });
    return;
  }
  if (record.type === "characterData" && record.oldValue !== record.target.nodeValue) aftermath.hasChanged = true;
  if (aftermath.markupGone.length + aftermath.markupCome.length > MOST_MARKUP) aftermath.hasChanged = true;
  if (!aftermath.hasChanged) {
    aftermath.markupGone += markupOf(record.removedNodes);
    aftermath.markupCome += markupOf(record.addedNodes);
  }
  elementsIn(record.removedNodes).forEach(function (removed, index) {
    noteOf(removed).index = index;
    aftermath.removed.push(removed);
  });
  elementsIn(record.addedNodes).forEach(function (added) {
    noteOf(added).isGrown = aftermath.arrow >= 0;
    aftermath.added.push(added);
  });
}

/** A clock's text says nothing about the view that holds it.
 * @param {MutationRecord} record */
function markRestless(record) {
  var holder = record.target.nodeType === 1 ? /** @type {Element} */ (record.target) : record.target.parentElement;
  for (var level = 0; holder && level < 3; level++, holder = holder.parentElement) noteOf(holder).isRestless = true;
}

/** @param {MutationRecord[]} records */
function takeIn(records) {
  records.forEach(function (record) {
    if (!isInBackground) changeCount++;
    if (record.attributeName) stampGains(record);
    if (isInBackground) {
      if (!record.attributeName && !elementsIn(record.addedNodes).length) markRestless(record);
    } else if (aftermath.number && aftermath.attributes.length + aftermath.added.length + aftermath.removed.length < MOST_KEPT) {
      keep(record);
    }
    aftermath.isStudied = false;
  });
}

function watchChanges() {
  changeObserver.observe(document, { subtree: true, childList: true, characterData: true, attributes: true, attributeOldValue: true, characterDataOldValue: true });
  ["input", "change", "scroll", "hashchange", "popstate", "play", "pause", "seeking", "volumechange", "submit"].forEach(function (name) {
    addEventListener(name, function (event) {
      // A clip that loops seeks by itself.
      if (name !== "seeking" || !(/** @type {HTMLMediaElement} */ (event.target).loop)) aftermath.hasChanged = true;
    }, true);
  });
}
