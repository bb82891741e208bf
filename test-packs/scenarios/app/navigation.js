// Screens, and the focus in them. Each row remembers its last item, and the focus is a class.
/* exported byId, screenNamed, focused, setFocus, move, showPanel, openLayer, closeLayer, layers, focusMenu */

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} name */
function screenNamed(name) {
  return /** @type {HTMLElement} */ (document.querySelector('[data-screen="' + name + '"]'));
}

/** @param {Element} parent @param {string} selector @returns {HTMLElement[]} */
function allIn(parent, selector) {
  return Array.prototype.slice.call(parent.querySelectorAll(selector));
}

var menu = allIn(document.body, ".entry");
var menuEntry = menu[0];
var panel = screenNamed("home");
/** The player and dialogs, each with where the focus was before it.
 * @type {{screen: HTMLElement, before: HTMLElement}[]} */
var layers = [];
var focused = menuEntry;

/** @param {HTMLElement} item */
function setFocus(item) {
  focused.classList.remove("focused");
  focused.blur();
  focused = item;
  item.classList.add("focused");
  item.focus();
  if (menu.indexOf(item) >= 0) menuEntry = item;
  else /** @type {any} */ (item.parentNode).lastItem = item;
}

function focusMenu() {
  setFocus(menuEntry);
}

/** @param {HTMLElement | undefined} row @returns {HTMLElement | undefined} */
function entranceOf(row) {
  return row && (/** @type {any} */ (row).lastItem || row.firstElementChild);
}

/** @param {number} across @param {number} down */
function move(across, down) {
  var rows = allIn(layers.length ? layers[layers.length - 1].screen : panel, ".row");
  var row = /** @type {HTMLElement} */ (focused.parentNode);
  var next;
  if (menu.indexOf(focused) >= 0) {
    next = across > 0 ? entranceOf(rows[0]) : menu[menu.indexOf(focused) + down];
  } else if (down) {
    next = entranceOf(rows[rows.indexOf(row) + down]);
  } else {
    var items = allIn(row, ".item");
    next = items[items.indexOf(focused) + across] || (across < 0 && !layers.length && menuEntry);
  }
  if (next) setFocus(next);
}

/** @param {string} name */
function showPanel(name) {
  panel.hidden = true;
  panel = screenNamed(name);
  panel.hidden = false;
}

/** @param {string} name */
function openLayer(name) {
  var screen = screenNamed(name);
  if (!screen.hidden) return;
  layers.push({ screen: screen, before: focused });
  screen.hidden = false;
  byId("browse").hidden = !screenNamed("player").hidden;
  setFocus(allIn(screen, ".item")[0]);
}

function closeLayer() {
  var layer = layers.pop();
  if (!layer) return;
  layer.screen.hidden = true;
  byId("browse").hidden = !screenNamed("player").hidden;
  setFocus(layer.before);
}
