// Listens to the test frameworks that a page may use. Each adapter answers whether its framework is there.
/* exported ADAPTERS */
/* global Relaylab */

/**
 * @typedef {object} PageRun
 * @property {(name: string) => void} begin
 * @property {(name: string, status: string, message: string) => void} end
 * @property {(message: string) => void} fail Something outside any test went wrong.
 * @property {() => void} ownErrors The framework judges uncaught errors itself, until it is done.
 * @property {() => void} narrow The page runs only its focused tests.
 * @property {() => void} done
 */

/** @param {Function} declare @param {PageRun} run */
function narrowing(declare, run) {
  return /** @this {unknown} */ function () {
    run.narrow();
    return declare.apply(this, arguments);
  };
}

/** No framework lists the tests that an `only` leaves out.
 * @param {any[]} owners @param {PageRun} run */
function watchOnly(owners, run) {
  owners.forEach(function (owner) {
    var only = owner && owner.only;
    if (!only) return;
    owner.only = narrowing(only, run);
    if (only.each) owner.only.each = narrowing(only.each, run);
  });
}

/** @param {{message?: string, stack?: string}} failure */
function describeFailure(failure) {
  var message = failure.message || "";
  var stack = failure.stack || "";
  return stack.indexOf(message) >= 0 ? stack : (message + "\n" + stack).trim();
}

/** @type {((page: any, run: PageRun) => boolean)[]} */
var ADAPTERS = [
  function qunit(page, run) {
    var QUnit = page.QUnit;
    if (!QUnit || !QUnit.testDone) return false;
    /** @type {string[]} */
    var failures = [];
    /** @param {{module?: string, name: string}} test */
    function nameOf(test) {
      return (test.module ? test.module + "/" : "") + test.name;
    }
    QUnit.testStart(function (/** @type {any} */ test) {
      failures = [];
      run.begin(nameOf(test));
    });
    QUnit.log(function (/** @type {any} */ check) {
      if (check.result) return;
      var values = check.expected === undefined ? "" : ": expected " + Relaylab.inspect(check.expected) + ", got " + Relaylab.inspect(check.actual);
      failures.push(describeFailure({ message: (check.message || "failed") + values, stack: check.source }));
    });
    QUnit.testDone(function (/** @type {any} */ test) {
      if (test.skipped) run.end(nameOf(test), "skipped", "");
      else if (test.todo) run.end(nameOf(test), test.failed ? "skipped" : "failed", test.failed ? "todo" : "it is marked todo, and passes");
      else run.end(nameOf(test), test.failed ? "failed" : "passed", failures.join("\n"));
    });
    watchOnly([QUnit, QUnit.test, QUnit.module], run);
    QUnit.done(run.done);
    return true;
  },

  function mocha(page, run) {
    var runner = page.Mocha && page.Mocha.Runner && page.Mocha.Runner.prototype;
    if (!runner) return false;
    var emit = runner.emit;
    /** @param {any} test @returns {string} */
    function nameOf(test) {
      return (test.parent && test.parent.title ? nameOf(test.parent) + "/" : "") + test.title;
    }
    var suite = page.Mocha.Suite.prototype;
    var emitOfSuite = suite.emit;
    // This event makes `describe` and its kin.
    suite.emit = function (/** @type {string} */ event, /** @type {any} */ globals) {
      var answer = emitOfSuite.apply(this, arguments);
      if (event === "pre-require") watchOnly([globals.describe, globals.it, globals.suite, globals.test], run);
      return answer;
    };
    // The page makes the runner, and keeps it to itself.
    runner.emit = function (/** @type {string} */ event, /** @type {any} */ test, /** @type {unknown} */ error) {
      if (event === "test") run.begin(nameOf(test));
      if (event === "pass") run.end(nameOf(test), "passed", "");
      if (event === "pending") run.end(nameOf(test), "skipped", "");
      if (event === "fail") run.end(nameOf(test), "failed", Relaylab.describeError(error));
      if (event === "end") run.done();
      return emit.apply(this, arguments);
    };
    return true;
  },

  function jasmine(page, run) {
    if (!page.jasmine || !page.jasmine.getEnv) return false;
    /** @param {any} result @returns {string} */
    function failuresOf(result) {
      return ((result && result.failedExpectations) || []).map(describeFailure).join("\n");
    }
    /** @param {any} result */
    function checkHooks(result) {
      if (failuresOf(result)) run.fail((result.fullName || "outside any suite") + ": " + failuresOf(result));
    }
    page.jasmine.getEnv().addReporter({
      specStarted: function (/** @type {any} */ spec) {
        run.begin(spec.fullName);
      },
      specDone: function (/** @type {any} */ spec) {
        var wasRun = spec.status === "passed" || spec.status === "failed";
        run.end(spec.fullName, wasRun ? spec.status : "skipped", wasRun ? failuresOf(spec) : spec.pendingReason || spec.status);
      },
      suiteDone: checkHooks,
      jasmineDone: function (/** @type {any} */ result) {
        checkHooks(result);
        if (/fdescribe/.test(result && result.incompleteReason)) run.narrow();
        run.done();
      }
    });
    return true;
  },

  function testharness(page, run) {
    if (!page.add_completion_callback) return false;
    // Its statuses are pass, fail, time-out, not run, and an optional feature that is missing.
    var STATUSES = ["passed", "failed", "failed", "not_run", "skipped"];
    var PRECONDITION_FAILED = 3;
    /** @type {boolean[]} */
    var isReported = [];
    /** @param {any} test */
    function report(test) {
      if (!isReported[test.index]) run.end(test.name, STATUSES[test.status] || "error", test.status ? describeFailure(test) : "");
      isReported[test.index] = true;
    }
    run.ownErrors();
    page.add_result_callback(report);
    page.add_completion_callback(function (/** @type {any[]} */ tests, /** @type {any} */ harness) {
      tests.forEach(report);
      if (harness.status === PRECONDITION_FAILED) run.end("(setup)", "skipped", harness.message);
      else if (harness.status) run.fail("testharness.js: " + (describeFailure(harness) || "timed out"));
      run.done();
    });
    return true;
  }
];
