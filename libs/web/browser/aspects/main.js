// Defines `relaylabAspect`, with which a TV app's aspect file names its checks.
/* global PROGRAM, startReporting, weave */

var page = /** @type {any} */ (window);
/** @type {Aspect[]} */
var aspects = [];

/** @param {number} testsEnded @param {Aspect} aspect @returns {[string, string, string]} */
function resultOf(testsEnded, aspect) {
  var name = PROGRAM + "/" + aspect.name;
  var isUnjudged = Object.keys(aspect.timedSince).some(function (timer) {
    return aspect.timedSince[timer] <= testsEnded;
  });
  if (!aspect.sum && isUnjudged) return [name, "not_run", "a call was still running, within its limit, when the unit ended"];
  if (!aspect.sum && aspect.options.doneBy && !aspect.isDone) return [name, "not_run", "the aspect's `doneBy` did not return"];
  if (!aspect.sum) return aspect.hasFired ? [name, "passed", ""] : [name, "not_run", "the aspect never fired: the app did not get to its pointcut, or no call returned"];
  var samples = aspect.sum.samples.map(function (sample) {
    return sample.values + " (" + sample.check + " at " + sample.place + "; " + sample.reactions + ")";
  });
  return [name, "failed", "violated " + (aspect.sum.count === 1 ? "once" : aspect.sum.count + " times") + ": " + samples.join("\n")];
}

/** @param {string} name @param {AspectOptions} options */
page.relaylabAspect = function (name, options) {
  var aspect = { name: name, options: options || {}, hasFired: false, timedSince: {}, sum: null };
  try {
    if (typeof name !== "string" || !/^[\w.-]{1,64}$/.test(name)) throw new Error("a name is 1 to 64 of a-z, A-Z, 0-9, `-`, `_` and `.`");
    aspects.forEach(function (other) {
      if (other.name === name) throw new Error("another aspect has this name");
    });
    weave(aspect);
  } catch (error) {
    throw new Error("the aspect " + name + " cannot be woven: " + /** @type {Error} */ (error).message);
  }
  aspects.push(aspect);
};

// In a `page` test the aspects are tests, and the app has no identity of its own.
if (page.relaylabFinalResults) {
  page.relaylabFinalResults.push(function (/** @type {number} */ testsEnded) {
    return aspects.map(resultOf.bind(null, testsEnded));
  });
} else {
  startReporting();
}
