// The in-page driver: takes a job's commands from the relay's mailbox, inside the app. It holds a ticket for this one
// job, and never the device's credential. Without a ticket it does nothing.
/* global later, launchApp, startProbe, strike */

var JOURNEY_KEY = "relaylab.journey";
var RETRY_MS = 500;
/** An origin on the relay is gone for good once the relay restarts. */
var MOST_RETRIES = 120;
var retries = 0;
var ownTag = /** @type {HTMLScriptElement} */ (document.currentScript || document.scripts[document.scripts.length - 1]);
var relayRoot = ownTag.src.replace(/[^/]*$/, "");

/** A launch brings it in the address, and the app's own later pages find it in storage.
 * @returns {Journey | null} */
function findJourney() {
  var handed = /[#&]relaylab=([^&]*)$/.exec(location.href);
  try {
    if (!handed) return JSON.parse(sessionStorage.getItem(JOURNEY_KEY) || "null");
    history.replaceState(null, "", location.href.slice(0, handed.index));
    // The relay's origins serve one app after another.
    if (ownTag.hasAttribute("data-injected")) [localStorage, sessionStorage].forEach(function (storage) {
      storage.clear();
    });
  } catch (noStorage) {
    // Then the journey ends with this document.
  }
  return handed && JSON.parse(decodeURIComponent(handed[1]));
}

/** @param {Journey} journey @param {NonNullable<ReturnType<typeof startProbe>>} ask */
function serve(journey, ask) {
  function save() {
    try {
      sessionStorage.setItem(JOURNEY_KEY, JSON.stringify(journey));
    } catch (noStorage) {
      // As above.
    }
  }

  function goHome() {
    removeEventListener("pagehide", save);
    try {
      sessionStorage.removeItem(JOURNEY_KEY);
    } catch (noStorage) {
      // As above.
    }
    if (/^(https?|file|app):/.test(journey.home)) location.replace(journey.home);
  }

  /** @param {number} pause */
  function answer(pause) {
    var owed = journey.owed;
    var reply = owed && ask(owed.request);
    if (owed && !reply) later(answer.bind(null, Math.min(pause + 1, 20)), pause);
    else exchange(owed && { id: owed.id, reply: reply });
  }

  /** @param {{number: number, topic: string, body: any}} mail */
  function obey(mail) {
    var command = mail.body;
    journey.after = mail.number;
    journey.owed = mail.topic === "page" ? { id: command.id, request: command.request } : null;
    if (journey.owed && command.launch) return launchApp(mail, journey, relayRoot);
    save();
    if (journey.owed) command.strokes.forEach(strike);
    answer(0);
  }

  /** One request answers the last command and waits for the next. As plain text it needs no preflight.
   * @param {object | null} reply */
  function exchange(reply) {
    var request = new XMLHttpRequest();
    /** @type {any} */ (request).isRelaylabs = true;
    request.open("POST", relayRoot + "api/v1/jobs/" + encodeURIComponent(journey.job) + "/page");
    request.timeout = 40000;
    request.onloadend = function () {
      var status = request.status;
      var mayPass = !status || status === 429 || status >= 500;
      retries = mayPass ? retries + 1 : 0;
      if (mayPass && retries < MOST_RETRIES) return later(exchange.bind(null, reply), RETRY_MS);
      var mailbox = status === 200 ? JSON.parse(request.responseText) : { closed: true };
      journey.owed = null;
      if (mailbox.closed) goHome();
      else if (mailbox.mail.length) obey(mailbox.mail[0]);
      else exchange(null);
    };
    request.send(JSON.stringify({ ticket: journey.ticket, after: journey.after, reply: reply }));
  }

  save();
  // An app may clear its storage.
  addEventListener("pagehide", save);
  answer(0);
}

(function (journey) {
  var ask = journey && startProbe(journey.events);
  if (journey && ask) serve(journey, ask);
})(top === self ? findJourney() : null);
