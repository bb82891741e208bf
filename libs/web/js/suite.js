// Registers a unit's tests and hooks, and runs them one after another.
Relaylab.install = function (global, host) {
  "use strict";

  /**
   * @typedef {{name: string, body: Function, timeout: number, skip: string | null}} Test
   * @typedef {{scope: Scope, body: Function, always: boolean}} Step
   */

  var describeError = Relaylab.describeError;
  var SKIP_SIGNAL = { message: "the test was skipped" };
  /** @type {Test[]} */
  var tests = [];
  /** @type {Record<string, Function[]>} */
  var hooks = { before: [], after: [], beforeEach: [], afterEach: [] };
  var started = false;
  /** What is left to do, last first. A loop drains it, so that thousands of tests need no deep stack.
   * @type {(Step | (() => void))[]} */
  var agenda = [];
  /** @type {Step | null} */
  var running = null;
  var advancing = false;
  var isHearingPartners = false;
  /** The question that a tester has yet to answer.
   * @type {{scope: Scope, resolve: () => void} | null} */
  var question = null;
  /** @type {Step | null} */
  var waitForAnswer = null;
  var makePromise = Relaylab.promiseFor(global, function (error) {
    host.failUnit("unhandled rejection: " + describeError(error));
  });

  function currentScope() {
    return running && running.scope;
  }

  // An exception in a timer belongs to the test that set the timer.
  var timers = Relaylab.installTimers(global, host, currentScope, function (scope, callback) {
    return function () {
      try {
        callback();
      } catch (error) {
        blame(scope, error);
        if (running && running.scope === scope) settle(running);
      }
    };
  });

  var calls = Relaylab.installCalls(global, host, makePromise, skip);
  var partners = Relaylab.installPartners(global, host, makePromise, calls, openScope, timers);
  // On a partner, all that would be reported goes to the test that it serves.
  if (host.role) {
    host.log = partners.log;
    host.failUnit = partners.fail;
  }
  /** @type {Record<string, Function>} */
  var sharedMethods = {};
  Object.keys(calls.methods).forEach(function (name) {
    /** @this {{scope: Scope}} */
    sharedMethods[name] = function (/** @type {unknown} */ a, /** @type {unknown} */ b, /** @type {unknown} */ c) {
      return calls.methods[name](this.scope, a, b, c);
    };
  });
  /** What follows each test, to hear what its partners have to say.
   * @type {Function[]} */
  var settlers = [];
  if (host.roles && host.roles.length) {
    settlers.push(function (/** @type {{scope: Scope}} */ t) {
      return partners.settle(t.scope);
    });
  }
  /** What goes before the unit's hooks, and before each test.
   * @type {Function[]} */
  var openers = [];
  /** A test that falls asleep answers to its servers too, as other tests use them meanwhile.
   * @type {Function[]} */
  var closers = [];
  if (host.servers && Object.keys(host.servers).length) {
    openers.push(function (/** @type {{scope: Scope}} */ t) {
      return calls.begin(t.scope);
    });
    closers.push(function (/** @type {{scope: Scope}} */ t) {
      return calls.settle(t.scope);
    });
  }

  /** @param {Scope | null} scope @param {unknown} error */
  function blame(scope, error) {
    var isSkip = error === SKIP_SIGNAL || (!!error && /** @type {any} */ (error).code === "skip");
    if (isSkip && scope && !scope.over && scope.skip !== null) return;
    var text = describeError(error);
    if (!scope) host.failUnit("uncaught " + text);
    else if (scope.over) host.failUnit("after " + scope.name + " had ended: " + text);
    else if (scope.failure === null) scope.failure = text;
    else host.log("also: " + text + "\n");
  }

  /** @param {Step} step */
  function settle(step) {
    if (running !== step) return;
    running = null;
    if (!advancing) advance();
  }

  /** @param {Step} step @param {unknown} error */
  function reject(step, error) {
    blame(step.scope, error);
    settle(step);
  }

  /** @param {Step} step */
  function start(step) {
    var takesCallback = step.body.length > 1;
    running = step;
    try {
      var returned = takesCallback ? step.body.call(undefined, step.scope.t, callbackFor(step)) : step.body.call(undefined, step.scope.t);
      if (returned && typeof returned.then === "function") {
        returned.then(takesCallback ? undefined : settle.bind(null, step), reject.bind(null, step));
      } else if (returned && /Generator\]$/.test(Object.prototype.toString.call(returned))) {
        throw new TypeError("a generator function never runs; use a plain or async function");
      } else if (!takesCallback) {
        running = null;
      }
    } catch (error) {
      reject(step, error);
    }
  }

  /** @param {Step} step */
  function callbackFor(step) {
    var called = false;
    return function (/** @type {unknown} */ error) {
      if (called && !error) error = new Error("done() was called twice");
      called = true;
      if (error) blame(step.scope, error);
      // The rest of the caller still belongs to this test, and may throw.
      global.setTimeout(settle.bind(null, step), 0);
    };
  }

  function advance() {
    advancing = true;
    while (!running && agenda.length) {
      var next = /** @type {Step | (() => void)} */ (agenda.pop());
      if (typeof next === "function") next();
      else if (next.always || (next.scope.failure === null && next.scope.skip === null)) start(next);
    }
    advancing = false;
  }

  /** @param {Scope} scope @param {Function[]} bodies @param {boolean} always */
  function schedule(scope, bodies, always) {
    for (var i = bodies.length - 1; i >= 0; i--) agenda.push({ scope: scope, body: bodies[i], always: always });
  }

  function log() {
    host.log(Relaylab.format(arguments) + "\n");
  }

  /** @param {Scope} scope @param {unknown} reason */
  function skip(scope, reason) {
    scope.skip = reason === undefined ? "skipped" : String(reason);
    throw SKIP_SIGNAL;
  }

  /** @param {Scope} scope @param {any} what @param {unknown} [text] */
  function ask(scope, what, text) {
    if (!scope.isTest || scope.over) throw new Error("t.ask() works only while its test runs");
    if (question) throw new Error("t.ask() was called before the last question was answered; wait for its promise");
    if (typeof what !== "string" || !what) throw new TypeError("t.ask() needs a question, or the path of an .html file");
    var page = /^[^?]*\.html?$/.test(what) ? what : "";
    // A wrong path should fail here, not in front of the tester.
    if (page) host.readText(page);
    if (!host.ask(page ? String(text || "") : what, page)) skip(scope, "it needs a tester, and the run is unattended");
    return makePromise(function (resolve) {
      question = { scope: scope, resolve: resolve };
    });
  }

  // A test that does not return the question's promise still waits for the answer.
  function awaitAnswer() {
    if (!question || question.scope.failure !== null) return;
    agenda.push(awaitAnswer);
    running = waitForAnswer = { scope: question.scope, body: awaitAnswer, always: false };
  }

  /** @type {Suite["answer"]} */
  function answer(verdict, message) {
    var asked = question;
    if (!asked) return;
    question = null;
    host.log(message + "\n");
    asked.scope.judged = message;
    if (verdict === "failed" && asked.scope.failure === null) asked.scope.failure = message;
    if (verdict === "skipped") asked.scope.skip = message;
    if (verdict === "passed") asked.resolve();
    if (running && (verdict !== "passed" || running === waitForAnswer)) global.setTimeout(settle.bind(null, running), 0);
  }

  /** @param {string} name @param {boolean} isTest @returns {Scope} */
  function openScope(name, isTest) {
    /** @type {Scope} */
    var scope = { name: isTest ? 'the test "' + name + '"' : name, isTest: isTest, failure: null, skip: null, over: false };
    scope.t = {
      __proto__: sharedMethods,
      scope: scope,
      name: name,
      properties: host.properties,
      facts: host.facts,
      log: log,
      readText: host.readText,
      skip: skip.bind(null, scope),
      ask: ask.bind(null, scope),
      measure: function (/** @type {unknown} */ label, /** @type {unknown} */ value, /** @type {unknown} */ unit, /** @type {any} */ direction) {
        if (!scope.isTest || scope.over) throw new Error("t.measure() works only while its test runs");
        if (typeof value !== "number" || !isFinite(value)) {
          throw new TypeError('the measurement "' + label + '" must be a finite number, not ' + Relaylab.inspect(value));
        }
        var better = (direction && direction.better) || direction;
        if (better !== undefined && better !== "lower" && better !== "higher") {
          throw new TypeError('the measurement "' + label + '" is better "lower" or "higher", not ' + Relaylab.inspect(better));
        }
        host.measure(String(label), value, unit === undefined ? "" : String(unit), JSON.stringify({ better: better }));
      }
    };
    return scope;
  }

  /** @param {number} index @param {Scope} setUp */
  function scheduleTest(index, setUp) {
    var test = tests[index];
    var scope = openScope(test.name, true);
    scope.skip = test.skip === null ? setUp.skip : test.skip;
    scope.failure = test.skip === null && setUp.failure !== null ? "before() failed: " + setUp.failure : null;
    scope.labError = setUp.labError;
    host.begin(index, test.timeout);
    agenda.push(function () {
      scope.over = true;
      if (question) scope.unanswered = "its question was not answered";
      question = null;
      if (scope.labError) host.end("error", scope.labError);
      else if (scope.failure !== null) host.end("failed", scope.failure);
      else if (scope.sleeps && scope.skip === null) host.end("suspended", "");
      else if (scope.unanswered) host.end("not_run", scope.unanswered);
      else host.end(scope.skip === null ? "passed" : "skipped", scope.skip || scope.judged || "");
    });
    if (scope.skip !== null || scope.failure !== null) return;
    schedule(scope, settlers.concat(closers), true);
    schedule(scope, hooks.afterEach, true);
    agenda.push(awaitAnswer, { scope: scope, body: test.body, always: false });
    schedule(scope, openers.concat(hooks.beforeEach), false);
  }

  /** Ends a scope that is no test.
   * @param {Scope} scope @param {string} label */
  function report(scope, label) {
    scope.over = true;
    if (scope.labError) host.cannotJudge(label + scope.labError);
    else if (scope.failure !== null) host.failUnit(label + scope.failure);
  }

  /** Partners are heard last, as a timer or an answer may yet lead to a call. */
  function endUnit() {
    // A script may have used up its memory, so a unit without partners ends without asking for more.
    if (!settlers.length) return host.done();
    if (isHearingPartners) return;
    var scope = openScope("the unit", false);
    var heard = partners.finish(scope);
    if (!heard) return host.done();
    isHearingPartners = true;
    heard.then(function () {
      isHearingPartners = false;
      report(scope, "after the last test, ");
      timers.whenQuiet(endUnit);
    });
  }

  function run() {
    started = true;
    var chosen = host.plan(
      tests.map(function (test) {
        return test.name;
      })
    );
    var setUp = openScope("before()", false);
    setUp.isSetUp = true;
    var tearDown = openScope("after()", false);
    var position = 0;
    function nextTest() {
      setUp.over = true;
      if (position === chosen.length) return;
      agenda.push(nextTest);
      scheduleTest(chosen[position++], setUp);
    }
    agenda.push(timers.whenQuiet.bind(null, endUnit));
    agenda.push(report.bind(null, tearDown, "after() failed: "));
    if (chosen.length) {
      schedule(tearDown, hooks.after.length ? openers.concat(hooks.after, closers) : [], true);
      agenda.push(nextTest);
      schedule(setUp, openers.concat(hooks.before), false);
    }
    advance();
  }

  /** @param {string} what @param {unknown} body */
  function checkRegistration(what, body) {
    if (started) throw new Error(what + "() must be called while the file loads, not later");
    if (typeof body !== "function") throw new TypeError(what + "() needs a function");
  }

  /** @param {unknown} name @param {any} options @param {any} [body] */
  function test(name, options, body) {
    if (typeof options === "function") {
      body = options;
      options = undefined;
    }
    checkRegistration("test", body);
    if (typeof name !== "string" || !name) throw new TypeError("test() needs a name");
    /** @type {Test} */
    var added = { name: name, body: body, timeout: 0, skip: null };
    for (var key in options) {
      var value = options[key];
      if (key === "timeout" && typeof value === "number" && value > 0) added.timeout = value;
      else if (key === "skip") added.skip = value ? (value === true ? "skipped" : String(value)) : null;
      else throw new TypeError("test() takes the options timeout (milliseconds) and skip, not " + key + ": " + Relaylab.inspect(value));
    }
    tests.push(added);
  }
  test.skip = function (/** @type {unknown} */ name, /** @type {unknown} */ reason) {
    test(name, { skip: (typeof reason === "string" && reason) || true }, function () {});
  };

  global.test = test;
  global.bench = function (/** @type {unknown} */ name, /** @type {any} */ options, /** @type {any} */ body) {
    var given = body ? options : {};
    checkRegistration("bench", body || options);
    if (!host.isBenchmark) throw new Error('bench() belongs in a pack with type = "benchmark"');
    /** @type {Record<string, unknown>} */
    var rest = {};
    for (var key in given) if (key !== "samples" || !(given[key] >= 1 && given[key] <= 10000)) rest[key] = given[key];
    test(name, rest, Relaylab.sampler(global, host, body || options, given));
  };
  global.onWake = function (/** @type {string} */ name, /** @type {Function} */ body) {
    checkRegistration("onWake", body);
    if (Object.prototype.hasOwnProperty.call(calls.handlers, name)) throw new Error('onWake("' + name + '", ...) is registered twice');
    calls.handlers[name] = body;
  };
  global.operation = function (/** @type {string} */ name, /** @type {Function} */ body) {
    checkRegistration("operation", body);
    partners.operation(name, body);
  };
  global.assert = Relaylab.assert;
  global.console = Relaylab.makeConsole(log);
  Object.keys(hooks).forEach(function (hook) {
    global[hook] = function (/** @type {Function} */ body) {
      checkRegistration(hook, body);
      hooks[hook].push(body);
    };
  });

  return {
    run: run,
    fire: timers.fire,
    answer: answer,
    wake: function (name, handler, json) {
      var body = function (/** @type {unknown} */ t) {
        return calls.handlers[handler](t, JSON.parse(json));
      };
      // What the servers have seen while the test slept is kept for its handler.
      calls.areServersClean = true;
      partners.resume();
      tests = [{ name: name, body: body, timeout: 0, skip: null }];
      run();
    },
    reply: function (id, json) {
      calls.deliver(String(id), JSON.parse(json));
    },
    mail: function (from, topic, json) {
      partners.mail(from, topic, JSON.parse(json));
    },
    interrupt: function (message) {
      if (running && calls.isRelayOverdue()) running.scope.labError = message + ", while the relay did not answer";
      if (!running) host.failUnit(message);
      else if (question) question.scope.unanswered = "nobody answered: " + message;
      else if (running.scope.failure === null) running.scope.failure = message;
      question = null;
      running = null;
      advance();
    },
    uncaught: function (label, error) {
      host.failUnit(label + describeError(error));
    }
  };
};
