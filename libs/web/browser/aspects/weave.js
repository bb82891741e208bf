// Checks an aspect's options, and wraps the functions that it names.
/* exported weave */
/* global checksOf, findFunctions, orderOf, waitOf, wrap */

/** @type {Record<string, string>} */
var OPTION_TYPES = {
  on: "pointcut", except: "pointcut", from: "pointcut", to: "pointcut", order: "pointcut", doneBy: "pointcut",
  pre: "function", post: "function", old: "function", state: "function", freeMemory: "function", refuse: "function", handler: "function",
  timeLimit: "number", minFreeBytes: "number", wait: "number", alarm: "boolean"
};

/** An option that would have no effect is a mistake: its author believes that something is checked.
 * @param {AspectOptions} options */
function checkOptions(options) {
  Object.keys(options).forEach(function (key) {
    var value = /** @type {any} */ (options)[key];
    var type = typeof value === "string" || (Array.isArray(value) && value.length) ? "pointcut" : typeof value;
    if (!OPTION_TYPES[key]) throw new Error("`" + key + "` is not one of " + Object.keys(OPTION_TYPES).join(", "));
    if (type !== OPTION_TYPES[key]) throw new Error("`" + key + "` must be a " + OPTION_TYPES[key].replace("pointcut", "string or a list of strings"));
    if (type === "number" && !(value > 0 && isFinite(value))) throw new Error("`" + key + "` must be above 0");
  });
  var memory = options.minFreeBytes;
  var hasOtherCheck = options.pre || options.post || options.timeLimit || memory;
  var ordersCalls = options.order && !options.state;
  /** @type {[unknown, string][]} */
  var faults = [
    [!hasOtherCheck && !options.order, "it checks nothing; give it `pre`, `post`, `order`, `timeLimit` or `minFreeBytes`"],
    [!options.from !== !options.to, "a region needs both `from` and `to`"],
    [!options.on && !options.from && !ordersCalls, "it has no pointcut; give it `on`, or `from` and `to`"],
    [options.from && (options.post || options.order || options.wait), "a region takes no `post`, `order` or `wait`"],
    [ordersCalls && (options.on || hasOtherCheck), "an `order` of calls takes no `on` and no other check; or add `state`"],
    [!options.order && (options.state || options.doneBy), "`state` and `doneBy` need `order`"],
    [options.old && !options.post, "`old` needs `post`"],
    [(options.wait || options.freeMemory) && !memory, "`wait` and `freeMemory` need `minFreeBytes`"],
    [options.refuse && !(options.pre || options.post || memory || ordersCalls), "a time limit or a state cannot `refuse`"],
    [options.wait && !("Promise" in window), "`wait` needs promises, which this browser lacks"],
    [memory && !options.freeMemory && !(window.performance && "memory" in performance), "this browser tells no free memory; give it `freeMemory`"]
  ];
  faults.forEach(function (fault) {
    if (fault[0]) throw new Error(fault[1]);
  });
}

/** Throws if the aspect cannot be woven as it is meant. All is looked up before anything is wrapped.
 * @param {Aspect} aspect */
function weave(aspect) {
  var options = aspect.options;
  checkOptions(options);
  var checks = checksOf(aspect);
  var order = orderOf(aspect);
  /** @type {(() => void)[]} */
  var wrappings = [];
  /** @type {Call | null} */
  var region = null;

  /** @param {Pointcut | undefined} pointcuts @param {Advice} advice @param {Function} [refuse] @param {(call: Call) => any} [delay] */
  function advise(pointcuts, advice, refuse, delay) {
    findFunctions(pointcuts, options.except).forEach(function (point) {
      wrappings.push(wrap.bind(null, point, advice, refuse, delay));
    });
  }

  function closeRegion() {
    if (region) checks.end(region);
    region = null;
  }

  if (options.from) {
    advise(options.from, {
      admit: function (call) {
        return Boolean(region) || checks.admit(call);
      },
      begin: function (call) {
        if (!region) checks.begin((region = call));
      }
    }, options.refuse);
    advise(options.to, { end: closeRegion });
    advise(options.on, { end: closeRegion });
  } else {
    if (options.state) advise(options.on, { end: order.observe });
    // Without a check after the call, what it returns is left as it is.
    var advice = options.post || options.timeLimit ? checks : { admit: checks.admit };
    advise(options.on, advice, options.refuse, options.wait ? waitOf(aspect) : undefined);
  }
  (options.state ? [] : order.states).forEach(function (state) {
    advise(state, {
      admit: function (call) {
        return order.step(state, call, Boolean(options.refuse));
      }
    }, options.refuse);
  });
  advise(options.doneBy, { end: order.requireGoal });
  wrappings.forEach(function (wrapping) {
    wrapping();
  });
}
