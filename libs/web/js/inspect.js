// Turns values into text, for logs and failure messages.
(function () {
  "use strict";

  var DEEPEST = 4;
  var MOST_ITEMS = 50;

  /** @param {any} value @param {unknown[]} parents @returns {string} */
  function show(value, parents) {
    if (typeof value === "string") return JSON.stringify(value);
    if (typeof value === "function") return "[Function " + (value.name || "anonymous") + "]";
    if (typeof value === "bigint") return value + "n";
    if (value === 0 && 1 / value < 0) return "-0";
    if (value === null || typeof value !== "object") return String(value);
    if (value instanceof Error || value instanceof RegExp) return String(value);
    if (value instanceof Date) return isNaN(value.getTime()) ? "Invalid Date" : value.toISOString();
    if (parents.indexOf(value) >= 0) return "[Circular]";

    var kind = Object.prototype.toString.call(value).slice(8, -1);
    if (parents.length >= DEEPEST) return "[" + kind + "]";
    var inside = parents.concat([value]);
    var isList = /Array$|^Arguments$/.test(kind);
    /** @type {string[]} */
    var items = [];
    var count;
    if (kind === "Map" || kind === "Set") {
      count = value.size;
      value.forEach(function (/** @type {unknown} */ item, /** @type {unknown} */ key) {
        if (items.length < MOST_ITEMS) items.push((kind === "Map" ? show(key, inside) + " => " : "") + show(item, inside));
      });
    } else {
      var keys = isList ? [] : Object.keys(value);
      count = isList ? value.length : keys.length;
      for (var i = 0; i < Math.min(count, MOST_ITEMS); i++) {
        items.push(isList ? show(value[i], inside) : keys[i] + ": " + show(value[keys[i]], inside));
      }
    }
    if (count > items.length) items.push("... " + (count - items.length) + " more");
    var prefix = kind === "Array" || kind === "Object" ? "" : kind + " ";
    return prefix + (isList ? "[" + items.join(", ") + "]" : "{" + items.join(", ") + "}");
  }

  Relaylab.inspect = function (value) {
    return show(value, []);
  };

  // As console.log does it, with its common placeholders.
  Relaylab.format = function (values) {
    var rest = Array.prototype.slice.call(values);
    /** @param {unknown} value */
    function plain(value) {
      return typeof value === "string" ? value : show(value, []);
    }
    if (typeof rest[0] === "string" && rest.length > 1) {
      var first = rest.shift().replace(/%[sdifoOj%]/g, function (/** @type {string} */ placeholder) {
        if (placeholder === "%%") return "%";
        return rest.length ? plain(rest.shift()) : placeholder;
      });
      rest.unshift(first);
    }
    return rest.map(plain).join(" ");
  };

  // The message, then the stack frames that belong to the pack.
  Relaylab.describeError = function (/** @type {any} */ error) {
    // QuickJS throws that when it has no memory left for an error.
    if (error === null) return "threw null, or ran out of memory";
    if (!error || typeof error !== "object" || typeof error.message !== "string") return "threw " + show(error, []);
    var heading = (error.name || "Error") + ": " + error.message;
    var frames = String(error.stack || "")
      .replace(heading, "")
      .split("\n")
      .filter(function (frame) {
        return /:\d+/.test(frame) && frame.indexOf("relaylab-runtime") < 0;
      });
    return [heading].concat(frames).join("\n");
  };
})();

// In a browser a failed console.assert is only logged. In a test that would be a check that cannot fail.
Relaylab.makeConsole = function (log) {
  "use strict";

  /** @param {unknown} condition */
  function check(condition) {
    var words = Relaylab.format(Array.prototype.slice.call(arguments, 1));
    Relaylab.assert(condition, "console.assert failed" + (words && ": " + words));
  }
  return { log: log, info: log, warn: log, error: log, debug: log, assert: check };
};
