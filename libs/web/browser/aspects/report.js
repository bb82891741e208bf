// Violations: the reactions to them, and their way to the relay through localStorage.
/* exported violate, showOutage, startReporting */
/* global RELAY, WAIT, aside, loadSecret, openLink, ownScript, randomId */

var MOST_SAMPLES = 10;
var LONGEST_VALUES = 200;
var REPORT_DELAY_MS = 200;
var RETRY_MS = 5000;
var PROGRAM = (ownScript.getAttribute("data-program") || "app").replace(/[^\w.-]/g, "-");

/** `sealed` may have reached the relay, and so no longer changes.
 * @type {{sealed: {key: string, aspects: Violations[]} | null, open: Record<string, Violations>}} */
var spool = { sealed: null, open: {} };
var spoolKey = "relaylab.violations " + RELAY + " " + PROGRAM;
/** Does nothing until the app has an identity in the lab. */
var sendSoon = function () {};
var saveTimer = 0;

function never() {
  return false;
}

/** The app has the screen.
 * @type {(message: string) => void} */
var showOutage = function () {};

function saveSpool() {
  saveTimer = 0;
  try {
    localStorage.setItem(spoolKey, JSON.stringify(spool));
  } catch (noStorage) {
    // They are kept for as long as the page lives.
  }
}

/** Keeps the first sample and the latest.
 * @param {Violations | null} sum @param {Aspect} aspect @param {Violations["samples"][0]} sample @param {number} count */
function added(sum, aspect, sample, count) {
  sum = sum || { aspect: PROGRAM + "/" + aspect.name, count: 0, dropped: 0, first: sample.at, last: sample.at, samples: [] };
  sum.count += count;
  sum.last = sample.at;
  if (sum.samples.push(sample) > MOST_SAMPLES) sum.samples.splice(1, 1);
  return sum;
}

/** @param {Aspect} aspect @param {string} check @param {string} place @param {string} values
 * @param {boolean} [isCounted] The watchdog has reported this call, and here is its true duration. */
function violate(aspect, check, place, values, isCounted) {
  var options = aspect.options;
  var reactions = ["wait", "refuse", "alarm", "handler"].filter(function (reaction) {
    return /** @type {any} */ (options)[reaction];
  });
  // The mark lets a secret that is cut in two be masked.
  if (values.length > LONGEST_VALUES) values = values.slice(0, LONGEST_VALUES - 3) + "...";
  // Half of a surrogate pair would make the report invalid.
  values = values.replace(/[\ud800-\udbff][\udc00-\udfff]|[\ud800-\udfff]/g, function (units) {
    return units.length === 2 ? units : "\ufffd";
  });
  var sample = { at: new Date().toISOString(), check: check, reactions: reactions.join(",") || "record", place: place, values: values };
  var key = PROGRAM + "/" + aspect.name;
  aspect.sum = added(aspect.sum, aspect, sample, isCounted ? 0 : 1);
  spool.open[key] = added(spool.open[key], aspect, sample, isCounted ? 0 : 1);
  saveTimer = saveTimer || setTimeout(saveSpool, REPORT_DELAY_MS);
  sendSoon();
  if (isCounted) return;
  var violation = { aspect: aspect.name, check: check, place: place, values: values };
  aside(function () {
    try {
      if (options.alarm) raiseAlarm(violation);
      if (options.handler) options.handler(violation);
    } catch (error) {
      console.error("the handler of the aspect " + aspect.name + " failed", error);
    }
  });
}

/** @param {{aspect: string, place: string, values: string}} violation */
function raiseAlarm(violation) {
  console.error("ALARM " + violation.aspect + " at " + violation.place + ": " + violation.values);
  var event = document.createEvent("CustomEvent");
  event.initCustomEvent("relaylab-alarm", false, false, violation);
  window.dispatchEvent(event);
}

/** @param {string} secret @param {(problem: Problem) => void} onRefusal */
function sendReports(secret, onRefusal) {
  var isSending = false;

  function send() {
    var aspects = Object.keys(spool.open).map(function (key) {
      return spool.open[key];
    });
    if (!spool.sealed && aspects.length) spool = { sealed: { key: randomId(), aspects: aspects }, open: {} };
    saveSpool();
    if (!spool.sealed) return void (isSending = false);
    var report = JSON.stringify({ key: spool.sealed.key, sent: new Date().toISOString(), aspects: spool.sealed.aspects });
    // Each try is a request of its own, for a true `sent`.
    openLink(secret, null, onRefusal).call("POST", "agent/violations", report, function () {
      spool.sealed = null;
      setTimeout(send, REPORT_DELAY_MS);
    }, function () {
      setTimeout(send, RETRY_MS);
    }, never);
  }

  sendSoon = function () {
    if (!isSending) setTimeout(send, REPORT_DELAY_MS);
    isSending = true;
  };
  sendSoon();
}

/** Joins the lab as the web agent does, and as the same device where both have one origin. */
function startReporting() {
  try {
    spool = JSON.parse(localStorage.getItem(spoolKey) || "null") || spool;
  } catch (noStorage) {
    // It starts empty.
  }
  addEventListener("pagehide", saveSpool);
  loadSecret(function (secret) {
    var token = ownScript.getAttribute("data-enroll");
    var shownCode = "";

    /** @param {Problem} problem */
    function onRefusal(problem) {
      console.warn("Relaylab: the relay says: " + problem.message);
      setTimeout(pair, RETRY_MS);
    }

    /** @param {{paired?: object, waiting: {code: string}}} state */
    function onState(state) {
      if (state.paired) return sendReports(secret, onRefusal);
      if (state.waiting.code !== shownCode) console.warn("Relaylab: to report violations, run: harness devices approve " + state.waiting.code + " --name NAME");
      shownCode = state.waiting.code;
      pair(WAIT);
    }

    /** @param {string} [wait] */
    function pair(wait) {
      openLink(secret, null, onRefusal).call("POST", "pair?" + (wait === WAIT ? WAIT : ""), JSON.stringify({ secret: secret }), onState);
    }

    if (!token) return pair();
    var enrolment = JSON.stringify({ secret: secret, name: ownScript.getAttribute("data-name") });
    openLink(token, null, onRefusal).call("POST", "enroll", enrolment, onState);
  });
}
