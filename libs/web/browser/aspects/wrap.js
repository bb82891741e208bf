// Puts advice around a function, and keeps an aspect's own code out of the checks.
/* exported aside, wrap */

var isAdvising = false;

/** Runs an aspect's code. What it calls is not checked, so a condition may call its own function.
 * @template T @param {() => T} code @returns {T} */
function aside(code) {
  var was = isAdvising;
  isAdvising = true;
  try {
    return code();
  } finally {
    isAdvising = was;
  }
}

/**
 * @param {JoinPoint} point @param {Advice} advice @param {Function | undefined} refuse
 * @param {(call: Call) => any} [delay] Answers with a promise of whether to go on, if the call has to wait.
 */
function wrap(point, advice, refuse, delay) {
  var original = point.owner[point.key];

  /** @param {Call} call */
  function fallback(call) {
    return aside(function () {
      return /** @type {Function} */ (refuse).apply(call.self, call.args);
    });
  }

  /** @param {Call} call @param {unknown} result */
  function conclude(call, result) {
    if (advice.end) advice.end(call);
    return !advice.accept || advice.accept(call, result) || !refuse ? result : fallback(call);
  }

  /** @param {Call} call */
  function proceed(call) {
    var result;
    if (advice.begin) advice.begin(call);
    try {
      result = original.apply(call.self, call.args);
    } catch (error) {
      if (advice.end) advice.end(call);
      throw error;
    }
    if (!(advice.end || advice.accept) || !result || typeof result.then !== "function") return conclude(call, result);
    var isPromise = Object.prototype.toString.call(result) === "[object Promise]";
    var followed = result.then(conclude.bind(null, call), function (/** @type {unknown} */ error) {
      if (advice.end) advice.end(call);
      if (isPromise || refuse) throw error;
    });
    // Another thenable, such as a request, has methods that the app may need.
    return isPromise || refuse ? followed : result;
  }

  /** @this {unknown} */
  function wrapper() {
    if (isAdvising) return original.apply(this, arguments);
    var call = { self: this, args: Array.prototype.slice.call(arguments), place: point.path };
    if (advice.admit && !advice.admit(call) && refuse) return fallback(call);
    var waiting = delay && delay(call);
    if (!waiting) return proceed(call);
    return waiting.then(function (/** @type {boolean} */ mayProceed) {
      return mayProceed || !refuse ? proceed(call) : fallback(call);
    });
  }

  Object.keys(original).forEach(function (key) {
    /** @type {any} */ (wrapper)[key] = original[key];
  });
  var own = Object.getOwnPropertyDescriptor(point.owner, point.key);
  try {
    Object.defineProperty(point.owner, point.key, own && "value" in own ? { value: wrapper } : { value: wrapper, writable: true, configurable: true });
  } catch (frozen) {
    throw new Error("`" + point.path + "` cannot be replaced: its object is frozen");
  }
}
