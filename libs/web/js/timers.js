// Timers that the runtime can see, so that a unit is not over while one of its callbacks could still throw.
Relaylab.installTimers = function (global, host, currentScope, guard) {
  "use strict";

  // A test that fails never reaches the line that clears its timer.
  var PATIENCE_AFTER_FAILURE_MS = 1000;

  /** @type {Record<number, {callback: () => void, ms: number, every: number | null, scope: Scope | null, isExcused?: boolean}>} */
  var timers = {};
  var pending = 0;
  var lastId = 0;
  /** @type {(() => void) | null} */
  var onQuiet = null;

  /** @param {boolean} repeats */
  function setter(repeats) {
    return function (/** @type {Function} */ callback, /** @type {unknown} */ delay) {
      if (typeof callback !== "function") throw new TypeError("a timer needs a function");
      var values = Array.prototype.slice.call(arguments, 2);
      var ms = Math.min(Math.max(Number(delay) || 0, 0), 2147483647);
      var scope = currentScope();
      var guarded = guard(scope, function () {
        callback.apply(global, values);
      });
      timers[++lastId] = { callback: guarded, ms: ms, every: repeats ? Math.max(ms, 1) : null, scope: scope };
      pending++;
      host.setTimer(lastId, ms);
      return lastId;
    };
  }

  /** @param {number} id */
  function clear(id) {
    if (!Object.prototype.hasOwnProperty.call(timers, id)) return;
    delete timers[id];
    pending--;
    host.clearTimer(Number(id));
  }

  function checkQuiet() {
    if (onQuiet && pending === 0) onQuiet();
  }

  global.setTimeout = setter(false);
  global.setInterval = setter(true);
  global.clearTimeout = global.clearInterval = function (/** @type {number} */ id) {
    clear(id);
    // The reply to a call that no test waited for clears the unit's last timer.
    checkQuiet();
  };

  return {
    fire: function (id) {
      var timer = timers[id];
      if (!timer) return;
      if (timer.every === null || onQuiet) clear(id);
      else host.setTimer(id, timer.every);
      timer.isExcused = true;
      timer.callback();
      checkQuiet();
    },
    nextId: function () {
      return lastId + 1;
    },
    excuseFrom: function (first) {
      for (var id in timers) if (Number(id) >= first) timers[id].isExcused = true;
    },
    awaits: function (longest) {
      for (var id in timers) if (!timers[id].isExcused && timers[id].ms <= longest) return true;
      return false;
    },
    whenQuiet: function (callback) {
      for (var id in timers) {
        var scope = timers[id].scope;
        if (scope && scope.failure !== null && timers[id].ms > PATIENCE_AFTER_FAILURE_MS) clear(Number(id));
      }
      onQuiet = callback;
      checkQuiet();
    }
  };
};
