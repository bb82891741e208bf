// One unit, as the agent sees it: a frame, its reports, and its time-out.
/* exported runUnit */
/* global OPERATIONS, formatDuration, openFrame, randomId, takeScriptFrame */

var KEPT_LOG_CHARACTERS = 65536;
var NAVIGATED_AWAY = "the unit navigated away from its page";

/**
 * @param {ScriptUnit} unit
 * @param {string | undefined} page The file of a page unit.
 * @param {(isWanted: () => boolean) => Operations} reachRelay
 * @param {(kind: string, value: any) => void} report
 * @param {(isEmpty: boolean, mayBeLooping?: boolean) => void} onEnded
 * @returns {RunningUnit}
 */
function runUnit(unit, page, reachRelay, report, onEnded) {
  var frame = page ? openFrame(unit.root + page.split("/").map(encodeURIComponent).join("/") + "?relaylab") : takeScriptFrame();
  /** @type {MessagePort} */
  var port;
  var isOver = false;
  var hasLoaded = false;
  /** @type {string | undefined} */
  var runningTest;
  /** @type {string | null} */
  var questionKey = null;
  /** The output since the last result, for a result that brings none. */
  var recentLog = "";
  /** Mail waits here until the unit's files have run.
   * @type {Mail[] | null} */
  var heldMail = [];
  var relayed = reachRelay(function () {
    return !isOver;
  });
  var timer = setTimeout(function () {
    var timedOut = "timed out after " + formatDuration(unit.timeout);
    if (!hasLoaded) abort("error", timedOut + ": the browser could not load the unit from the relay");
    else if (questionKey) abort("not_run", "nobody answered: " + timedOut);
    else abort("failed", timedOut + (page ? ": no QUnit, Mocha, Jasmine or testharness.js run came to its end" : ""));
  }, Math.min(unit.timeout, 0x7fffffff));

  function drop() {
    if (isOver) return;
    isOver = true;
    clearTimeout(timer);
    frame.remove();
  }

  /** @param {string} status @param {string} message */
  function abort(status, message) {
    if (isOver) return;
    report("result", { "case": runningTest, status: status, message: message, log: recentLog });
    drop();
    onEnded(false, !questionKey && message !== NAVIGATED_AWAY);
  }

  /** @param {Mail} mail */
  function passOn(mail) {
    if (heldMail) heldMail.push(mail);
    else port.postMessage(["mail", mail]);
  }

  /** @type {Record<string, (value: any) => void>} */
  var handlers = {
    loaded: function (isLoaded) {
      hasLoaded = isLoaded;
    },
    listening: function () {
      var held = heldMail || [];
      heldMail = null;
      held.forEach(passOn);
    },
    plan: report.bind(null, "plan"),
    running: function (name) {
      runningTest = name;
    },
    log: function (text) {
      recentLog = (recentLog + text).slice(-KEPT_LOG_CHARACTERS);
      report("log", text);
    },
    result: function (/** @type {Outcome} */ outcome) {
      if (outcome["case"] === undefined) outcome.log = recentLog;
      else questionKey = null;
      recentLog = "";
      report("result", outcome);
    },
    prompt: function (question) {
      questionKey = question.key = randomId();
      report("prompt", question);
      frame.focus();
    },
    call: function (call) {
      /** @param {string | null} error @param {unknown} [value] */
      function reply(error, value) {
        port.postMessage(["reply", { id: call.id, error: error, value: value }]);
      }
      try {
        (relayed[call.operation] || OPERATIONS[call.operation]).apply(null, /** @type {any} */ ([reply.bind(null, null)].concat(call.values)));
      } catch (error) {
        reply(String(error));
      }
    },
    left: abort.bind(null, "failed", NAVIGATED_AWAY),
    done: function (isEmpty) {
      drop();
      onEnded(isEmpty);
    }
  };

  frame.use(page ? "#fff" : "", function (opened) {
    port = opened;
    port.onmessage = function (event) {
      JSON.parse(event.data).forEach(function (/** @type {Message} */ message) {
        if (!isOver) handlers[message[0]](message[1] === null ? undefined : message[1]);
      });
    };
    if (!page) port.postMessage(["start", unit]);
  }, /** @type {() => void} */ (handlers.left));

  return {
    drop: drop,
    abort: abort,
    mail: passOn,
    answer: function (answer) {
      if (answer.key !== questionKey) return;
      questionKey = null;
      port.postMessage(["answer", answer]);
    }
  };
}
