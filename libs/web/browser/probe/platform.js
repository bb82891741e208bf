// The platform as the app meets it: native dialogs, the battery, and the ways out of the app.
/* exported tamePlatform, setBattery, hasClosed, takeWayOut, announced, listenFor */
/* global aftermath, setup */

var hasClosed = false;
/** @type {string | null} */
var wayOut = null;
/** The events that have come since the last look.
 * @type {Record<string, boolean>} */
var announced = Object.create(null);
/** @type {Record<string, boolean>} */
var listened = Object.create(null);
/** @type {any[]} */
var batteries = [];

/** @param {string} name */
function listenFor(name) {
  if (listened[name]) return;
  listened[name] = true;
  addEventListener(name, function () {
    announced[name] = true;
  }, true);
}

function takeWayOut() {
  var answer = wayOut;
  wayOut = null;
  return answer;
}

/** @param {string} address @param {Event} [event] @returns {boolean} Whether the app was kept from going there. */
function keepFrom(address, event) {
  if (!setup.is_fenced) return false;
  wayOut = address;
  if (event) event.preventDefault();
  return true;
}

/** @param {string} address */
function isForeign(address) {
  return !/^javascript:/.test(address) && (address + "/").indexOf(location.protocol + "//" + location.host + "/") !== 0;
}

function guardWaysOut() {
  var page = /** @type {any} */ (window);
  var open = page.open;
  page.close = function () {
    hasClosed = true;
  };
  page.open = function (/** @type {unknown} */ address, /** @type {string} */ target) {
    return target !== "_self" && keepFrom(String(address)) ? null : open.apply(window, arguments);
  };
  if (page.navigation) {
    page.navigation.addEventListener("navigate", function (/** @type {any} */ event) {
      if (event.cancelable && (isForeign(event.destination.url) || event.downloadRequest != null)) keepFrom(event.destination.url, event);
    });
  }
  addEventListener("click", function (event) {
    for (var link = /** @type {any} */ (event.target); link && link.localName !== "a"; ) link = link.parentElement;
    if (link && link.href && !event.defaultPrevented && (isForeign(link.href) || link.target === "_blank")) keepFrom(link.href, event);
  });
}

/** A browser has no way to drain the battery, so the Battery API says so, as it would.
 * @param {number} level @returns {boolean} Whether the app reads the battery at all. */
function setBattery(level) {
  batteries.forEach(function (battery) {
    Object.defineProperty(battery, "level", { value: level, configurable: true });
    Object.defineProperty(battery, "charging", { value: level === 1, configurable: true });
    battery.dispatchEvent(new Event("chargingchange"));
    battery.dispatchEvent(new Event("levelchange"));
  });
  return batteries.length > 0;
}

function tamePlatform() {
  // A native dialog would stop the page, and no key reaches one.
  ["alert", "confirm", "prompt"].forEach(function (name) {
    /** @type {any} */ (window)[name] = function () {
      announced[name] = aftermath.hasChanged = true;
      return name === "confirm" ? false : null;
    };
  });
  var device = /** @type {any} */ (navigator);
  var getBattery = device.getBattery;
  if (getBattery) {
    device.getBattery = function () {
      return getBattery.call(navigator).then(function (/** @type {unknown} */ battery) {
        if (batteries.indexOf(battery) < 0) batteries.push(battery);
        return battery;
      });
    };
  }
  guardWaysOut();
}
