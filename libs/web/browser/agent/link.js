// Requests to the relay, repeated through outages.
/* exported RELAY, WAIT, openLink */
/* global showOutage */

var ownScript = /** @type {HTMLScriptElement} */ (document.currentScript || document.scripts[document.scripts.length - 1]);
/** The device-web listener's address, with a final slash. A packaged app names it. */
var RELAY = (ownScript.getAttribute("data-relay") || ownScript.src.replace(/[^/]*$/, "")).replace(/\/*$/, "/");
var WAIT = "wait_ms=25000";
/** A relay that lost power closes no connection. */
var REQUEST_PATIENCE_MS = 40000;
var RATE_LIMIT_PAUSE_MS = 10000;

/** @param {string} token @param {string | null} session @param {(problem: Problem) => void} onTrouble @returns {Link} */
function openLink(token, session, onTrouble) {
  var isClosed = false;
  /** @type {Link} */
  var link = {
    longestPause: 2000,
    session: session,
    close: function () {
      isClosed = true;
    },
    call: function (method, path, body, onAnswer, onRefusal, mayRepeat) {
      var pause = 50;

      /** @param {number} status @param {string} text */
      function conclude(status, text) {
        var answer;
        try {
          answer = JSON.parse(text);
        } catch (notJson) {
          // No answer, or one from a proxy.
          status = 0;
        }
        if (!status || status === 429 || status >= 500) {
          if (onRefusal && mayRepeat && !mayRepeat()) return onRefusal(status ? answer : { code: "", message: "the relay did not answer" });
          showOutage(status ? "The relay says: " + answer.message : "The relay at " + RELAY + " does not answer. Trying again.");
          pause = Math.min(pause * 2, link.longestPause);
          setTimeout(send, (status === 429 ? RATE_LIMIT_PAUSE_MS : pause) * (1 - Math.random() / 2));
          return;
        }
        showOutage("");
        if (status === 200) onAnswer(answer);
        else if (onRefusal && status !== 401 && answer.code !== "fenced") onRefusal(answer);
        else onTrouble(answer);
      }

      function send() {
        if (isClosed) return;
        var request = new XMLHttpRequest();
        var patience = setTimeout(request.abort.bind(request), REQUEST_PATIENCE_MS);
        // A long poll would hide that the relay is back.
        request.open(method, RELAY + "api/v1/" + (pause > 50 ? path.replace(WAIT, "wait_ms=0") : path));
        request.setRequestHeader("Authorization", "Bearer " + token);
        if (session) request.setRequestHeader("Relaylab-Session", session);
        if (body) request.setRequestHeader("Content-Type", "application/json");
        request.onreadystatechange = function () {
          if (request.readyState !== 4) return;
          clearTimeout(patience);
          if (!isClosed) conclude(request.status, request.responseText);
        };
        request.send(body);
      }
      send();
    }
  };
  return link;
}
