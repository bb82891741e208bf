// All that a unit reports passes through here, to be masked and capped.
/* exported currentTest, recorder */
/* global countDroppedFrames, flush, hurry, now, post, unsent */

// The protocol's limits, counted in characters.
var TEST_LOG_LIMIT = 64 << 10;
var UNIT_OUTPUT_LIMIT = 1 << 20;
var NAME_LIMIT = 1 << 10;
var MESSAGE_LIMIT = 8 << 10;
var MOST_MEASUREMENTS = 1000;
var SAMPLES_PER_TEST = 100000;
var MOST_UNIT_FAILURES = 20;
var CASES_PER_PLAN = 200;
var MESSAGES_PER_BATCH = 500;

/** @type {{name: string, began: number, isKnownToAgent?: boolean, log?: ReturnType<typeof cappedLog>, measurements?: Outcome["measurements"],
 *   samples?: number, readLoad?: () => Outcome["load"]} | null} */
var currentTest = null;

/** Keeps the head and the tail.
 * @param {number} limit */
function cappedLog(limit) {
  var half = limit / 2;
  var head = "";
  var tail = "";
  var total = 0;
  function ending() {
    return (total > limit ? "\n[... " + (total - limit) + " characters left out ...]\n" : "") + tail.slice(-half);
  }
  return {
    ending: ending,
    /** Answers with the part that went to the head.
     * @param {string} text */
    push: function (text) {
      var taken = text.slice(0, half - head.length);
      total += text.length;
      head += taken;
      tail += text.slice(taken.length);
      if (tail.length > limit) tail = tail.slice(-half);
      return taken;
    },
    whole: function () {
      return head + ending();
    }
  };
}

var recorder = (function () {
  /** @type {string[]} */
  var secretForms = [];
  /** What is escaped in a query, in a path (by three rules), by encodeURI, by encodeURIComponent (alone and then in a query), and in a form. */
  var URL_ESCAPES = [/["<>']/, /["<>`{}]/, /["<>`{}^]/, /["<>`{}^|]/, /["<>`{}^|\\[\]%]/, /[^\w.!~*'()-]/, /[^\w.!~*()-]/, /[^\w.*-]/];
  var packRoot = "";
  var output = cappedLog(UNIT_OUTPUT_LIMIT);
  var unitFailures = 0;
  var recordsLoad = false;

  /** @param {string} text */
  function urlForms(text) {
    var forms = URL_ESCAPES.map(function (escaped) {
      return text.replace(/[^!-~]+|[!-~]/g, function (piece) {
        if (!/[!-~]/.test(piece)) return encodeURIComponent(piece);
        return escaped.test(piece) ? "%" + piece.charCodeAt(0).toString(16).toUpperCase() : piece;
      });
    });
    return forms.concat(forms[forms.length - 1].replace(/%20/g, "+"));
  }

  /** @param {string} text */
  function mask(text) {
    for (var i = 0; i < secretForms.length; i++) {
      text = text.split(secretForms[i]).join(new Array(secretForms[i].length + 1).join("*"));
    }
    return text;
  }

  /** @param {string} text @param {number} limit */
  function clean(text, limit) {
    text = mask(text);
    return text.length > limit ? text.slice(0, limit - 1) + "\u2026" : text;
  }

  /** @param {string} name */
  function cleanName(name) {
    return clean(name, NAME_LIMIT);
  }

  /** Stack traces name files as the pack does.
   * @param {string} text */
  function cleanMessage(text) {
    return text ? clean(text.split(packRoot).join("").replace(/\?relaylab:/g, ":"), MESSAGE_LIMIT) : undefined;
  }

  /** @param {string} status @param {string} message */
  function end(status, message) {
    var test = currentTest;
    if (!test) return;
    var load = test.readLoad && test.readLoad();
    currentTest = null;
    post("result", {
      "case": test.name,
      status: status,
      message: cleanMessage(message),
      duration_ms: Math.round((now() - test.began) * 1000) / 1000,
      log: test.log && test.log.whole(),
      measurements: test.measurements,
      load: test.measurements && load
    });
    // Otherwise the agent would blame this test for what a later one does.
    if (test.isKnownToAgent || unsent.length >= MESSAGES_PER_BATCH) flush();
  }

  /** @param {string} status @param {string} message */
  function concludeUnit(status, message) {
    if (unitFailures++ >= MOST_UNIT_FAILURES) return;
    post("result", { status: status, message: cleanMessage(message) });
    flush();
  }

  return {
    end: end,
    mask: mask,
    /** From now on, each result with measurements has the dropped frames beside it. */
    recordLoad: function () {
      recordsLoad = true;
    },
    /** Also covers each line of a secret, and its forms inside JSON, XML, a URL and a regular expression.
     * @param {string} root @param {string[]} secrets */
    start: function (root, secrets) {
      packRoot = root;
      secrets.concat(secrets.join("\n").split("\n")).forEach(function (secret) {
        var text = secret.trim();
        var xml = text.replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");
        var forms = [text, JSON.stringify(text).slice(1, -1), xml, xml.replace(/"/g, "&quot;"), text.replace(/\//g, "\\/")];
        forms.concat(urlForms(text), urlForms(text.split("#")[0])).forEach(function (form) {
          if (text.length >= 4 && form.length >= 4 && secretForms.indexOf(form) < 0) secretForms.push(form);
        });
      });
      secretForms.sort(function (a, b) {
        return b.length - a.length;
      });
    },
    /** @param {string[]} names */
    plan: function (names) {
      for (var i = 0; i < names.length; i += CASES_PER_PLAN) post("plan", { cases: names.slice(i, i + CASES_PER_PLAN).map(cleanName) });
      flush();
    },
    /** @param {string} name */
    begin: function (name) {
      currentTest = { name: cleanName(name), began: now(), readLoad: recordsLoad ? countDroppedFrames() : undefined };
      hurry();
    },
    /** A result that no `begin` came before.
     * @param {string} name @param {string} status @param {string} message */
    result: function (name, status, message) {
      post("result", { "case": cleanName(name), status: status, message: cleanMessage(message) });
    },
    failUnit: concludeUnit.bind(null, "failed"),
    cannotJudge: concludeUnit.bind(null, "error"),
    /** @param {string} text */
    log: function (text) {
      text = mask(text);
      if (currentTest) (currentTest.log = currentTest.log || cappedLog(TEST_LOG_LIMIT)).push(text);
      var live = output.push(text);
      if (!live) return;
      post("log", live);
      hurry();
    },
    /** @param {string} name @param {number} value @param {string} unit @param {string} more */
    measure: function (name, value, unit, more) {
      if (!currentTest) throw new RangeError("no test is running");
      var taken = (currentTest.measurements = currentTest.measurements || []);
      var extra = JSON.parse(more);
      var fresh = { name: cleanName(name), value: value, unit: cleanName(unit), better: extra.better, samples: [] };
      var index = taken.length - 1;
      while (index >= 0 && (taken[index].name !== fresh.name || taken[index].unit !== fresh.unit)) index--;
      if (index < 0 && taken.length === MOST_MEASUREMENTS) throw new RangeError("a test can take at most 1000 measurements");
      /** @type {number[]} */
      var kept = (taken[index] || fresh).samples || [];
      var samples = extra.samples || [value];
      var total = (currentTest.samples || 0) + samples.length;
      if (total > SAMPLES_PER_TEST) throw new RangeError("a test can take at most 100000 samples");
      currentTest.samples = total;
      kept.push.apply(kept, samples);
      if (index < 0) taken.push(fresh);
    },
    /** @param {string} text @param {string} page */
    ask: function (text, page) {
      post("prompt", { "case": currentTest && currentTest.name, text: cleanMessage(text), page: page || undefined });
    },
    /** @param {boolean} isEmpty */
    finish: function (isEmpty) {
      if (output.ending()) post("log", output.ending());
      post("done", isEmpty);
      flush();
    }
  };
})();
