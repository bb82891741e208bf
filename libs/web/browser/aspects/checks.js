// The four checks, as advice.
/* exported checksOf, orderOf, waitOf */
/* global Relaylab, aside, listOf, violate */

var MEMORY_POLL_MS = 20;
var LOGGED_STATES = 6;
var clock = window.performance && performance.now ? performance.now.bind(performance) : Date.now;

/** @param {unknown} value @returns {string} */
function shown(value) {
  try {
    return aside(function () {
      return Relaylab.inspect(value);
    });
  } catch (unreadable) {
    return "?";
  }
}

/** Code of an aspect that throws is a violation, and never the app's problem.
 * @param {Aspect} aspect @param {string} check @param {Call} call @param {Function} code @param {unknown[]} values
 * @returns {{value: any} | null} */
function evaluate(aspect, check, call, code, values) {
  aspect.hasFired = true;
  try {
    return aside(function () {
      return { value: code.apply(call.self, values) };
    });
  } catch (error) {
    violate(aspect, check, call.place, "args=" + shown(call.args) + " threw=" + shown(error));
    return null;
  }
}

/** @param {Aspect} aspect @param {"pre" | "post"} check @param {Call} call @param {unknown[]} values */
function holds(aspect, check, call, values) {
  var condition = aspect.options[check];
  var outcome = condition ? evaluate(aspect, check, call, condition, values) : { value: true };
  // A promise is truthy whatever it comes to.
  var isMet = Boolean(outcome && outcome.value && typeof outcome.value.then !== "function");
  if (outcome && !isMet) violate(aspect, check, call.place, (check === "post" ? "result=" + shown(values[0]) + " " : "") + "args=" + shown(call.args));
  return isMet;
}

/** @param {AspectOptions} options @returns {number} */
function freeBytes(options) {
  if (options.freeMemory) return aside(options.freeMemory);
  var heap = /** @type {any} */ (performance).memory;
  return heap.jsHeapSizeLimit - heap.usedJSHeapSize;
}

/** @param {Aspect} aspect @param {Call} call */
function hasMemory(aspect, call) {
  var needed = aspect.options.minFreeBytes;
  if (needed === undefined) return true;
  var free = evaluate(aspect, "memory", call, freeBytes, [aspect.options]);
  if (free && !(free.value >= needed)) violate(aspect, "memory", call.place, "free_bytes=" + free.value + " needed_bytes=" + needed);
  return Boolean(free && free.value >= needed);
}

/** Answers with the function that stops the timer.
 * @param {Aspect} aspect @param {string} place */
function startTimer(aspect, place) {
  var limit = aspect.options.timeLimit;
  if (!limit) return null;
  var started = clock();
  var isCounted = false;
  /** @param {string} label */
  function judge(label) {
    var elapsed = clock() - started;
    if (elapsed <= Number(limit)) return;
    violate(aspect, "time", place, label + "_ms=" + Math.ceil(elapsed) + " limit_ms=" + limit, isCounted);
    isCounted = true;
  }
  var watchdog = setTimeout(judge.bind(null, "still_running"), limit + 2);
  aspect.timedSince[watchdog] = Date.now();
  aspect.hasFired = true;
  return function () {
    delete aspect.timedSince[watchdog];
    clearTimeout(watchdog);
    judge("elapsed");
  };
}

/** The conditions, the time limit, and the memory unless it is waited for.
 * @param {Aspect} aspect @returns {Required<Advice>} */
function checksOf(aspect) {
  var options = aspect.options;
  return {
    admit: function (call) {
      var isMet = holds(aspect, "pre", call, call.args);
      return (isMet || !options.refuse) && (Boolean(options.wait) || hasMemory(aspect, call));
    },
    begin: function (call) {
      var old = options.old && evaluate(aspect, "post", call, options.old, call.args);
      call.old = old && old.value;
      call.stopTimer = startTimer(aspect, call.place);
    },
    end: function (call) {
      if (call.stopTimer) call.stopTimer();
    },
    accept: function (call, result) {
      return holds(aspect, "post", call, [result, call.args, call.old]);
    }
  };
}

/** A page cannot block, so a call that waits for memory answers with a promise.
 * @param {Aspect} aspect */
function waitOf(aspect) {
  return function (/** @type {Call} */ call) {
    if (hasMemory(aspect, call)) return null;
    var deadline = clock() + Number(aspect.options.wait);
    return new /** @type {any} */ (window).Promise(function look(/** @type {(isEnough: boolean) => void} */ resolve) {
      var free = evaluate(aspect, "memory", call, freeBytes, [aspect.options]);
      var isEnough = Boolean(free && free.value >= Number(aspect.options.minFreeBytes));
      if (isEnough || !free || clock() >= deadline) resolve(isEnough);
      else setTimeout(look.bind(null, resolve), MEMORY_POLL_MS);
    });
  };
}

/** The log of an aspect's states.
 * @param {Aspect} aspect */
function orderOf(aspect) {
  var chains = listOf(aspect.options.order).map(function (chain) {
    if (chain.indexOf("->") < 0) throw new Error("each entry of `order` is a chain of states, as in \"a -> b -> c\"");
    return chain.trim().split(/\s*->\s*/);
  });
  var states = Array.prototype.concat.apply([], chains).filter(function (state, at, all) {
    return all.indexOf(state) === at;
  });
  /** @type {string[]} */
  var log = [];

  /** @param {string} state */
  function mayFollow(state) {
    var last = log[log.length - 1];
    if (!log.length) return state === chains[0][0];
    return states.indexOf(last) < 0 || chains.some(function (chain) {
      return chain.some(function (link, at) {
        return link === last && chain[at + 1] === state;
      });
    });
  }

  /** @param {string} state @param {Call} call @param {boolean} isRefusedIfNot */
  function step(state, call, isRefusedIfNot) {
    var isAllowed = mayFollow(state);
    aspect.hasFired = true;
    if (!isAllowed) violate(aspect, "order", call.place, "next=" + state + " log=[" + log.join(" -> ") + "]");
    if (isAllowed || !isRefusedIfNot) log = log.concat(state).slice(-LOGGED_STATES);
    return isAllowed;
  }

  return {
    states: states,
    step: step,
    /** @param {Call} call */
    observe: function (call) {
      var state = evaluate(aspect, "order", call, /** @type {Function} */ (aspect.options.state), call.args);
      if (state && String(state.value) !== log[log.length - 1]) step(String(state.value), call, false);
    },
    /** @param {Call} call */
    requireGoal: function (call) {
      var goal = chains[0][chains[0].length - 1];
      aspect.hasFired = aspect.isDone = true;
      if (log[log.length - 1] !== goal) violate(aspect, "order", call.place, "not_reached=" + goal + " log=[" + log.join(" -> ") + "]");
    }
  };
}
