// Makes up for what a frame with no origin lacks, and hears of errors that nothing caught.
/* exported installStandIns, watchForErrors */
/* global Relaylab, callAgent */

/** Web Storage that lasts as long as the frame. Items are its own properties, as with the real one. */
function makeStorage() {
  /** @type {Record<string, Function>} */
  var methods = {
    getItem: function (/** @type {string} */ key) {
      return Object.prototype.hasOwnProperty.call(items, key) ? String(items[key]) : null;
    },
    setItem: function (/** @type {string} */ key, /** @type {unknown} */ value) {
      Object.defineProperty(items, key, { value: String(value), enumerable: true, configurable: true, writable: true });
    },
    removeItem: function (/** @type {string} */ key) {
      delete items[key];
    },
    key: function (/** @type {number} */ index) {
      var keys = Object.keys(items);
      return index in keys ? keys[index] : null;
    },
    clear: function () {
      Object.keys(items).forEach(/** @type {any} */ (methods.removeItem));
    }
  };
  Object.defineProperty(methods, "length", {
    get: function () {
      return Object.keys(items).length;
    }
  });
  var items = Object.create(methods);
  return items;
}

function makeCookieJar() {
  var jar = makeStorage();
  return {
    get: function () {
      return Object.keys(jar).map(jar.getItem).join("; ");
    },
    set: function (/** @type {unknown} */ cookie) {
      var text = String(cookie);
      var pair = text.split(";")[0].trim();
      var expires = /;\s*expires=([^;]+)/i.exec(text);
      var isOver = /;\s*max-age=(0|-\d+)\s*(;|$)/i.test(text) || (expires && Date.parse(expires[1]) <= Date.now());
      jar[isOver ? "removeItem" : "setItem"](pair.split("=")[0], pair);
    }
  };
}

function installStandIns() {
  try {
    Object.defineProperty(window, "localStorage", { value: makeStorage(), configurable: true });
    Object.defineProperty(window, "sessionStorage", { value: makeStorage(), configurable: true });
    Object.defineProperty(document, "cookie", makeCookieJar());
  } catch (notReplaceable) {
    // Old WebKit keeps its own, which throw when they are used.
  }
  var agentPage = (/** @type {any} */ (window).agentPage = /** @type {Record<string, Function>} */ ({}));
  ["getItem", "setItem", "removeItem", "hasKeySystem"].forEach(function (operation) {
    agentPage[operation] = function () {
      var values = Array.prototype.slice.call(arguments);
      var callback = values.pop();
      if (typeof callback !== "function") throw new TypeError("agentPage." + operation + "() needs a callback as its last argument");
      callAgent(operation, values.map(String), callback);
    };
  });
}

/** @param {(description: string, isRejection: boolean) => void} onError */
function watchForErrors(onError) {
  addEventListener("error", function (event) {
    var text = event.error == null ? event.message : Relaylab.describeError(event.error);
    // Syntax errors, thrown values and old engines have no stack.
    onError(/\n.*:\d+/.test(text) || !event.filename ? text : text + "\n    at " + event.filename + ":" + event.lineno, false);
  });
  addEventListener("unhandledrejection", function (event) {
    onError(Relaylab.describeError(event.reason), true);
  });
}
