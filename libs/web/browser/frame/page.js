// Follows a page that runs its own tests. This script is the first thing in it.
/* exported followPage */
/* global ADAPTERS, Relaylab, cancelLater, currentTest, flush, later, now, post, recorder, watchForErrors */

/** Lets late errors and late tests count. */
var AFTERMATH_MS = 100;
/** A timer that a page's tests leave behind is waited for if it is due this soon. */
var LONGEST_AWAITED_TIMER_MS = 5000;
/** How long a page that went wrong as it loaded may still start its tests. */
var BROKEN_PAGE_PATIENCE_MS = 2000;

/** The browser hides errors and rejections in scripts that were fetched without CORS.
 * @param {string} root */
function revealErrorsOfAddedScripts(root) {
  var source = Object.getOwnPropertyDescriptor(HTMLScriptElement.prototype, "src");
  var set = source && source.set;
  if (!source || !set || !source.configurable) return;
  source.set = /** @this {HTMLScriptElement} */ function (address) {
    /** @type {Function} */ (set).call(this, address);
    if (this.src.indexOf(root) === 0) this.crossOrigin = "anonymous";
  };
  Object.defineProperty(HTMLScriptElement.prototype, "src", source);
}

function copyConsole() {
  ["log", "info", "warn", "error", "debug"].forEach(function (level) {
    var original = /** @type {any} */ (console)[level];
    /** @type {any} */ (console)[level] = function () {
      recorder.log(Relaylab.format(arguments) + "\n");
      if (original) original.apply(console, arguments);
    };
  });
}

/** Answers with a function that tells how long it is until the last of the timers that are set now is due. */
function watchTimers() {
  /** @type {Record<string, number>} */
  var due = {};
  var page = /** @type {any} */ (window);
  page.setTimeout = function (/** @type {unknown} */ handler, /** @type {unknown} */ delay) {
    var id = /** @type {Function} */ (later).apply(window, arguments);
    if (Number(delay) > 0) due[id] = now() + Number(delay);
    return id;
  };
  page.clearTimeout = page.clearInterval = function (/** @type {number} */ id) {
    delete due[id];
    cancelLater(id);
  };
  return function () {
    return Object.keys(due).reduce(function (longest, id) {
      var left = due[id] - now();
      return left <= LONGEST_AWAITED_TIMER_MS ? Math.max(longest, left) : longest;
    }, 0);
  };
}

function followPage() {
  var root = location.href.replace(/(\/jobs\/[\da-f-]{36}\/files\/).*/, "$1");
  var unused = ADAPTERS;
  var hasTests = false;
  var isBroken = false;
  var isNarrowed = false;
  var frameworkOwnsErrors = false;
  /** Errors during a test. If it fails, the framework has told of them.
   * @type {string[]} */
  var heldErrors = [];
  var ending = 0;
  var untilLastTimer = watchTimers();
  /** An app's aspects add themselves here. Each is told when the tests ended, and gives names, statuses and messages.
   * @type {((testsEnded: number) => [string, string, string][])[]} */
  var finalResults = (/** @type {any} */ (window).relaylabFinalResults = []);

  /** @param {number} ms */
  function finishAfter(ms) {
    var testsEnded = Date.now();
    cancelLater(ending);
    ending = later(function () {
      heldErrors.forEach(recorder.failUnit);
      recorder.end("failed", "it never ended");
      if (isNarrowed) recorder.result("(other tests)", "not_run", "the page runs only its focused tests; remove `only`, `fit` or `fdescribe`");
      (hasTests ? finalResults : []).forEach(function (results) {
        results(testsEnded).forEach(function (result) {
          recorder.result(result[0], result[1], result[2]);
        });
      });
      recorder.finish(false);
    }, ms);
  }

  function giveUpIfBroken() {
    if (isBroken && !hasTests && document.readyState === "complete") finishAfter(BROKEN_PAGE_PATIENCE_MS);
  }

  /** @param {string} message */
  function fail(message) {
    isBroken = true;
    recorder.failUnit(message);
    giveUpIfBroken();
  }

  function expectMore() {
    hasTests = true;
    cancelLater(ending);
  }

  /** @type {string | null} */
  var begun = null;
  /** @type {PageRun} */
  var run = {
    fail: fail,
    begin: function (name) {
      expectMore();
      // Mocha begins a test again to retry it, and leaves one unfinished when its hook fails.
      if (begun !== name) recorder.end("not_run", "its framework went on without it");
      begun = name;
      recorder.begin(name);
    },
    end: function (name, status, message) {
      var errors = heldErrors.splice(0, heldErrors.length);
      if (!hasTests) expectMore();
      if (currentTest && begun === name) recorder.end(status, message);
      else recorder.result(name, status, message);
      if (status !== "failed") errors.forEach(fail);
    },
    narrow: function () {
      isNarrowed = true;
    },
    ownErrors: function () {
      frameworkOwnsErrors = true;
    },
    done: function () {
      hasTests = true;
      frameworkOwnsErrors = false;
      recorder.end("not_run", "its framework ended without it");
      finishAfter(untilLastTimer() + AFTERMATH_MS);
    }
  };

  function findFrameworks() {
    unused = unused.filter(function (adapter) {
      return !adapter(window, run);
    });
  }

  recorder.start(root, []);
  revealErrorsOfAddedScripts(root);
  copyConsole();
  watchForErrors(function (description, isRejection) {
    var message = (isRejection ? "unhandled rejection: " : "uncaught ") + description;
    if (frameworkOwnsErrors) recorder.log(message + "\n");
    else if (currentTest) heldErrors.push(message);
    else fail(message);
  });
  // A file of tests that is missing would leave the rest green.
  document.addEventListener("error", function (event) {
    if (event.target instanceof HTMLScriptElement) fail("cannot load the script " + (event.target.src || "that an inline module imports"));
  }, true);
  // A script's load event comes before the next script runs. The observer is for a framework that is inline.
  document.addEventListener("load", findFrameworks, true);
  var observer = window.MutationObserver && new MutationObserver(findFrameworks);
  if (observer) observer.observe(document, { childList: true, subtree: true });
  addEventListener("load", function () {
    if (observer) observer.disconnect();
    findFrameworks();
    giveUpIfBroken();
  });
  post("loaded", true);
  flush();
}
