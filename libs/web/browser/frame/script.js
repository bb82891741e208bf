// The browser's side of the test runtime's host interface.
/* exported runScripts */
/* global CALLS, Relaylab, cancelLater, currentTest, flush, formatDuration, fromAgent, later, now, post, recorder, startCall, toJson,
   watchForErrors */

var MOST_TIMERS = 100000;
var RETRY_MS = 250;

/** Whether a name, or a part of it that ends before a slash, matches one of the patterns.
 * @param {string[]} patterns */
function matcherFor(patterns) {
  var sources = patterns.map(function (pattern) {
    return pattern.replace(/\*+|[^\w\u0080-\uffff]/g, function (special) {
      if (special === "?") return "(?:[\\ud800-\\udbff][\\udc00-\\udfff]|[^\\ud800-\\udfff])";
      return special.charAt(0) === "*" ? "[\\s\\S]*" : "\\" + special;
    });
  });
  return new RegExp(patterns.length ? "^(?:" + sources.join("|") + ")(?:/|$)" : "");
}

/** @param {ScriptUnit} unit @param {string} path */
function addressOf(unit, path) {
  var steps = path.split("/").filter(function (step) {
    return step && step !== ".";
  });
  return unit.root + steps.map(encodeURIComponent).join("/");
}

/** @param {ScriptUnit} unit @param {number} deadline @param {string} path */
function readText(unit, deadline, path) {
  if (/^\/|(^|\/)\.\.(\/|$)/.test(path)) throw new Error("cannot read " + path + ": the path must be relative to the pack and stay inside it");
  while (now() < deadline) {
    var request = new XMLHttpRequest();
    request.open("GET", addressOf(unit, path), false);
    request.overrideMimeType("text/plain; charset=utf-8");
    try {
      request.send();
    } catch (relayIsAway) {
      // Tried again below.
    }
    if (request.status === 200) return request.responseText;
    if (request.status && request.status < 500) throw new Error("cannot read " + path + ": the pack has no such file");
    // A call that must return its answer has no other way to wait.
    for (var resume = now() + RETRY_MS; now() < resume; );
  }
  throw new Error("cannot read " + path + ": the relay does not answer");
}

/** @param {ScriptUnit} unit */
function runScripts(unit) {
  /** @type {string[]} */
  var names = [];
  /** @type {Record<number, number>} */
  var timers = {};
  var pendingTimers = 0;
  var testTimer = 0;
  var testLimit = 0;
  var isEmpty = false;
  var isDone = false;
  var hasAsked = false;
  /** @type {string | undefined} */
  var loadingFile;
  var hasLoadFailed = false;

  function timedOut() {
    return "timed out after " + formatDuration(testLimit);
  }

  // The browser tells of an unhandled rejection in a task of its own, which must come first.
  function finishIfQuiet() {
    later(later, 0, function () {
      if (!pendingTimers) recorder.finish(isEmpty);
    }, 0);
  }

  /** @param {number} id */
  function clearTimer(id) {
    if (!(id in timers)) return;
    cancelLater(timers[id]);
    delete timers[id];
    if (!--pendingTimers && isDone) finishIfQuiet();
  }

  /** @type {Host} */
  var host = {
    properties: unit.properties,
    facts: unit.facts,
    isBenchmark: unit.isBenchmark,
    servers: unit.servers,
    roles: unit.roles,
    role: unit.role,
    commands: unit.commands,
    can: function (operation) {
      return operation in CALLS && (operation !== "websocket" || "WebSocket" in window);
    },
    call: function (id, operation, json) {
      startCall(suite.reply, id, operation, json);
    },
    failUnit: recorder.failUnit,
    cannotJudge: recorder.cannotJudge,
    log: recorder.log,
    measure: recorder.measure,
    readText: readText.bind(null, unit, now() + unit.timeout),
    clearTimer: clearTimer,
    plan: function (registered) {
      var matcher = matcherFor(unit.patterns);
      /** @type {number[]} */
      var chosen = [];
      names = registered;
      recorder.plan(names.filter(function (name, index) {
        return (matcher.test(name) || matcher.test(unit.name + "/" + name)) && chosen.push(index);
      }));
      isEmpty = !chosen.length;
      return chosen;
    },
    begin: function (index, timeoutMs) {
      testLimit = Math.min(Math.ceil(timeoutMs), 0x7fffffff);
      hasAsked = false;
      if (testLimit) testTimer = later(suite.interrupt, testLimit, timedOut());
      recorder.begin(names[index]);
    },
    end: function (status, message) {
      // No timer can interrupt a test that computes.
      var isLate = testLimit && currentTest && now() - currentTest.began > testLimit;
      if (testLimit) cancelLater(testTimer);
      if (isLate && status === "passed" && !hasAsked) recorder.end("failed", timedOut());
      else recorder.end(status, message);
    },
    ask: function (text, page) {
      hasAsked = !unit.unattended;
      if (hasAsked) recorder.ask(text, page);
      return hasAsked;
    },
    setTimer: function (id, ms) {
      clearTimer(id);
      if (pendingTimers === MOST_TIMERS) throw new RangeError("a unit can have at most 100000 pending timers");
      pendingTimers++;
      timers[id] = later(function () {
        clearTimer(id);
        suite.fire(id);
      }, ms);
    },
    done: function () {
      isDone = true;
      finishIfQuiet();
    }
  };
  var suite = Relaylab.install(window, host);

  fromAgent.mail = function (mail) {
    suite.mail(mail.from, mail.topic, toJson(mail.body));
  };
  fromAgent.answer = function (answer) {
    suite.answer(answer.verdict, answer.message);
  };

  watchForErrors(function (description, isRejection) {
    var test = currentTest;
    // A partner that serves fails the test with its errors.
    var fail = loadingFile ? recorder.failUnit : host.failUnit;
    if (isRejection) return fail("unhandled rejection: " + description);
    if (loadingFile) hasLoadFailed = true;
    fail((loadingFile ? "while loading " + loadingFile + ": " : "uncaught ") + description);
    // Most likely an assertion in an event handler, whose test would now wait for ever.
    later(function () {
      if (test && test === currentTest) suite.interrupt("uncaught " + description);
    }, 0);
  });

  /** @param {number} index */
  function load(index) {
    loadingFile = unit.files[index];
    if (hasLoadFailed) return recorder.finish(false);
    if (!loadingFile) {
      post("listening");
      return unit.role ? flush() : suite.run();
    }
    var script = document.createElement("script");
    // Without it the browser would hide the file's errors from a frame that has no origin.
    script.setAttribute("crossorigin", "anonymous");
    script.src = addressOf(unit, loadingFile) + (/\.js$/.test(loadingFile) ? "" : "?script");
    script.onload = load.bind(null, index + 1);
    script.onerror = function () {
      post("loaded", false);
      later(load, RETRY_MS, index);
    };
    post("loaded", true);
    flush();
    document.head.appendChild(script);
  }

  document.head.appendChild(document.createElement("base")).href = unit.root;
  recorder.start(unit.root, unit.secrets);
  if (unit.isBenchmark) recorder.recordLoad();
  load(0);
}
