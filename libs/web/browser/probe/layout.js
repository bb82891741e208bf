// What the page's layout and style sheets say about where the focus could go.
/* exported arrowClues, declaredViews, rememberKind */
/* global RESTING, aftermath, contentOf, depthOf, idOf, isAttached, isInSight, isNativeProven, isObscured, isShown, kindOf, labelOf,
   markers, matches, noteOf, select, share, toList */

var NATIVELY_FOCUSABLE = "a[href], button, input:not([type=hidden]), select, textarea, [tabindex]:not([tabindex^='-'])";
var DISABLED = "[disabled], [aria-disabled=true], [class*=disabled], [aria-hidden=true], [aria-hidden=true] *, [inert] *";
/** Left, Up, Right and Down, as in their key codes. */
var STEPS = [[-1, 0], [0, -1], [1, 0], [0, 1]];
var MOST_DECLARED = 10000;

/** For each kind of view that has had the focus, one such view.
 * @type {Record<string, Element>} */
var focusedKinds = {};

/** @param {Element} focus */
function rememberKind(focus) {
  focusedKinds[kindOf(focus)] = focus;
}

/** How far `to` lies from `from` the way that the arrow points, and across it, in sizes of `from`.
 * @param {DOMRect} from @param {DOMRect} to */
function offset(from, to) {
  var step = STEPS[aftermath.arrow];
  var x = (to.left + to.right - from.left - from.right) / 2 / from.width;
  var y = (to.top + to.bottom - from.top - from.bottom) / 2 / from.height;
  return { along: x * step[0] + y * step[1], across: Math.abs(step[0] ? y : x) };
}

/** @param {Element} element */
function lookalikes(element) {
  var name = /\.[\w-]+/.exec(kindOf(element));
  return select(name ? name[0] : element.localName);
}

/** @param {Element} from @param {Element[]} others */
function nearestAhead(from, others) {
  var box = from.getBoundingClientRect(), depth = depthOf(from);
  var nearest = /** @type {Element | null} */ (null), least = 2;
  others.forEach(function (other) {
    var lies = offset(box, other.getBoundingClientRect());
    if (!(lies.along > 0.5 && lies.along < least && lies.across < 0.4) || other.localName !== from.localName) return;
    if (depthOf(other) !== depth || !isShown(other) || matches(other, DISABLED)) return;
    nearest = other;
    least = lies.along;
  });
  return nearest;
}

/** Both places are taken after the move, so scrolling does not mislead.
 * @param {Element | null} focus */
function arrowClues(focus) {
  var from = aftermath.focusBefore;
  if (aftermath.arrow < 0 || !from || !isAttached(from) || !isShown(from) || contentOf(from) !== aftermath.contentBefore) return {};
  var hasMoved = focus !== null && focus !== from;
  var wentAstray = focus !== null && hasMoved && offset(from.getBoundingClientRect(), focus.getBoundingClientRect()).along < 0.1;
  var beside = /** @type {Element[]} */ ([from.previousElementSibling, from.nextElementSibling].filter(Boolean));
  var next = nearestAhead(from, hasMoved && !wentAstray ? beside : lookalikes(from));
  return { neighbour: next && idOf(next), is_beside_neighbour: next !== null && beside.indexOf(next) >= 0, went_astray: wentAstray };
}

/** @param {any} holder A style sheet, or a rule with rules. @returns {string[]} */
function selectorsIn(holder) {
  try {
    return toList(/** @type {ArrayLike<any>} */ (holder.cssRules || [])).reduce(function (all, rule) {
      return all.concat(rule.selectorText ? rule.selectorText.split(",") : selectorsIn(rule.styleSheet || rule));
    }, []);
  } catch (otherOrigin) {
    return [];
  }
}

/** The elements for which a rule such as `.tile.focused` or `.key:focus` has a focused look ready. */
function styledForFocus() {
  var signs = Object.keys(markers).filter(function (token) {
    return markers[token] > RESTING;
  }).concat(isNativeProven ? [":focus-visible", ":focus"] : []);
  return toList(document.styleSheets).reduce(function (all, sheet) {
    return all.concat(selectorsIn(sheet));
  }, /** @type {string[]} */ ([])).reduce(function (found, selector) {
    signs.forEach(function (sign) {
      var parts = selector.split(sign);
      if (parts.length < 2 || /^[\w-]/.test(parts[1]) || /\($/.test(parts[0])) return;
      var plain = parts[0] + parts[1].replace(/[\s>+~:].*/, "");
      try {
        if (/[^\s>+~*]$/.test(plain)) found = found.concat(select(plain));
      } catch (notASelector) {
        // A comma inside brackets has cut it in two.
      }
    });
    return found;
  }, /** @type {Element[]} */ ([]));
}

/** @param {Element | null} focus */
function declaredViews(focus) {
  /** @type {Record<number, Element>} */
  var found = {};
  var alike = Object.keys(focusedKinds).reduce(function (all, kind) {
    return all.concat(lookalikes(focusedKinds[kind]).filter(function (element) {
      return kindOf(element) === kind;
    }));
  }, /** @type {Element[]} */ ([]));
  alike.concat(styledForFocus(), isNativeProven ? select(NATIVELY_FOCUSABLE) : []).slice(0, MOST_DECLARED).forEach(function (element) {
    if (isShown(element) && !matches(element, DISABLED)) found[noteOf(element).serial] = element;
  });
  // Of two that nest, one takes the focus for both.
  Object.keys(found).forEach(function (serial) {
    var inner = found[Number(serial)];
    for (var outer = inner && inner.parentElement; outer; outer = outer.parentElement) {
      if (found[noteOf(outer).serial]) delete found[noteOf(focusedKinds[kindOf(outer)] ? inner : outer).serial];
    }
  });
  return Object.keys(found).map(function (serial) {
    var element = found[Number(serial)];
    var isInRow = Boolean(focus) && element.parentElement === (focus && focus.parentElement) && share(element) === 0;
    return { id: idOf(element), label: labelOf(element), kind: kindOf(element), is_offered: isInRow || (isInSight(element) && !isObscured(element)) };
  });
}
