// What a test server's script sees on the relay. Its handlers answer at once; there are no timers.
// It follows the test runtime, and evaluates to the function that hands the script an event.
(function (/** @type {any} */ global) {
  "use strict";

  /** @type {Record<string, Function>} */
  var handlers = {};
  /** @type {string[]} */
  var lines = [];

  /** @param {string} kind */
  function registrar(kind) {
    return function (/** @type {Function} */ handler) {
      handlers[kind] = handler;
    };
  }

  function log() {
    if (lines.length < 100) lines.push(Relaylab.format(arguments).slice(0, 4096));
  }

  global.onRequest = registrar("request");
  global.onMessage = registrar("message");
  global.onCall = registrar("call");
  global.assert = Relaylab.assert;
  global.console = Relaylab.makeConsole(log);

  return function (/** @type {string} */ json) {
    var turn = JSON.parse(json);
    /** @type {{value?: any, error?: string, log?: string[]}} */
    var outcome = {};
    try {
      outcome.value = handlers[turn.kind] ? handlers[turn.kind](turn.event) : undefined;
      if (outcome.value && typeof outcome.value.then === "function") throw new TypeError("a server's handler cannot be asynchronous");
    } catch (/** @type {any} */ error) {
      // Running out of memory is not for the script to report.
      if (!error || error.message === "out of memory") throw error;
      outcome = { error: Relaylab.describeError(error) };
    }
    outcome.log = lines.splice(0, lines.length);
    return JSON.stringify(outcome);
  };
})(this);
