// Follows a page that runs its own tests. This script is the first thing in it.
/* exported followPage */
/* global ADAPTERS, Relaylab, cancelLater, currentTest, flush, later, post, recorder, watchForErrors */

/** Lets late errors and late tests count. */
var AFTERMATH_MS = 100;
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

function followPage() {
  var root = location.href.replace(/(\/jobs\/[\da-f-]{36}\/files\/).*/, "$1");
  var unused = ADAPTERS;
  var hasTests = false;
  var isBroken = false;
  var frameworkOwnsErrors = false;
  /** Errors during a test. If it fails, the framework has told of them.
   * @type {string[]} */
  var heldErrors = [];
  var ending = 0;
  /** An app's aspects add themselves here. Each answers with names, statuses and messages.
   * @type {(() => [string, string, string][])[]} */
  var finalResults = (/** @type {any} */ (window).relaylabFinalResults = []);

  /** @param {number} ms */
  function finishAfter(ms) {
    cancelLater(ending);
    ending = later(function () {
      heldErrors.forEach(recorder.failUnit);
      recorder.end("failed", "it never ended");
      (hasTests ? finalResults : []).forEach(function (results) {
        results().forEach(function (result) {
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
    ownErrors: function () {
      frameworkOwnsErrors = true;
    },
    done: function () {
      hasTests = true;
      frameworkOwnsErrors = false;
      recorder.end("not_run", "its framework ended without it");
      finishAfter(AFTERMATH_MS);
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
    if (event.target instanceof HTMLScriptElement) fail("cannot load the script " + event.target.src);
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
