// The agent's life: joining the lab, then one session for each job, with naps while the page is hidden.
/* global RELAY, WAIT, buildScreen, clearPackStorage, gatherFacts, keepScreenOn, loadSecret, openLink, preparePlatform,
   prepareScriptFrame, randomId, recallHostToken, runJob, showIdentity, showNotice, showPairing, showScreen */

var PAUSE_AFTER_REFUSAL_MS = 3000;

var deviceSecret = "";
/** Empty unless the device is in the lab, and this page speaks for it. */
var deviceName = "";
var storageWarning = "";
/** @type {ReturnType<typeof recallHostToken>} */
var fromHost = null;
/** @type {Link | null} */
var currentLink = null;
/** @type {ReturnType<typeof runJob> | null} */
var currentJob = null;
var nextStep = 0;

function isHidden() {
  return Boolean(document.hidden || /** @type {any} */ (document).webkitHidden);
}

function leaveAll() {
  clearTimeout(nextStep);
  if (currentJob) currentJob.halt();
  if (currentLink) currentLink.close();
  currentJob = currentLink = null;
}

/** @param {Problem} problem */
function onRefusal(problem) {
  leaveAll();
  deviceName = "";
  if (problem.code === "fenced") {
    showScreen("stopped", "Stopped", "Open in another tab", "Another tab has taken over as this device. Close this one, or reload it to take over again.");
    return;
  }
  showNotice("The relay says: " + problem.message + ".");
  nextStep = setTimeout(pair, problem.code === "unauthenticated" ? 0 : PAUSE_AFTER_REFUSAL_MS);
}

/** @param {{paired?: {name: string}, waiting: {code: string}}} state */
function onPairingState(state) {
  if (!state.paired) {
    showPairing(state.waiting.code);
    return pair(WAIT);
  }
  deviceName = state.paired.name;
  showNotice(storageWarning);
  openSession();
}

/** Also tells a device that has joined before its name.
 * @param {string} [wait] */
function pair(wait) {
  var path = "pair?" + (wait === WAIT ? WAIT : "");
  openLink(deviceSecret, null, onRefusal).call("POST", path, JSON.stringify({ secret: deviceSecret }), onPairingState);
}

/** @param {Link} link */
function fallAsleep(link) {
  showScreen("stopped", "Asleep", deviceName, "This device takes no job while its page is hidden.");
  // A page that is being closed is hidden too, but runs no more timers.
  nextStep = setTimeout(function () {
    link.call("POST", "agent/sleep", null, link.close);
  }, 0);
}

/** A new session also tells the relay that a page which it took for frozen or asleep is back. */
function openSession() {
  var session = randomId();
  var facts = gatherFacts();
  if (fromHost) for (var fact in fromHost.facts) facts[fact] = fromHost.facts[fact];
  var hello = {
    session: session,
    profile: { name: deviceName, tags: fromHost ? fromHost.tags : [], facts: facts, executes: ["script", "page", "relayed"] },
    confidential: /^https:|^http:\/\/(localhost|127(\.\d+){3}|\[::1\])[:/]/.test(RELAY),
    job: null
  };
  var earlier = currentLink && currentLink.session;
  leaveAll();
  var link = (currentLink = openLink(deviceSecret, session, onRefusal));

  function poll() {
    link.call("POST", "agent/poll?" + WAIT, null, function (job) {
      if (isHidden()) return;
      if (job) currentJob = runJob(link, job, deviceName, facts, openSession);
      else poll();
    });
  }

  /** @param {string | null} replaces */
  function greet(replaces) {
    link.call("POST", "agent/hello" + (replaces ? "?replaces=" + replaces : ""), JSON.stringify(hello), function (inTheWay) {
      if (inTheWay) return greet(inTheWay);
      if (isHidden()) return fallAsleep(link);
      showScreen("idle", "Ready", deviceName, "Leave this page open. Tests start by themselves.", "harness run PACK --device " + deviceName);
      poll();
      prepareScriptFrame();
    });
  }
  greet(earlier);
}

function onVisibilityChange() {
  var link = currentLink;
  if (!isHidden()) keepScreenOn();
  if (!deviceName || !link) return;
  if (!isHidden()) openSession();
  else if (currentJob) currentJob.halt(fallAsleep.bind(null, link));
  else fallAsleep(link);
}

/** @param {string} name */
function readParameter(name) {
  var match = new RegExp("[?&]" + name + "=([^&]+)").exec(location.search);
  try {
    return match && decodeURIComponent(match[1]);
  } catch (malformed) {
    return match && match[1];
  }
}

function startAgent() {
  var token = readParameter("enroll");
  var name = readParameter("name");
  fromHost = recallHostToken(readParameter("token"));
  if ((token || fromHost) && history.replaceState) history.replaceState(null, "", location.pathname);
  buildScreen();
  preparePlatform();
  showIdentity(gatherFacts());
  if (!window.crypto || !window.MessageChannel || !("sandbox" in document.createElement("iframe"))) {
    return showScreen("stopped", "Stopped", "This browser is too old", "It lacks sandboxed frames, MessageChannel or crypto.getRandomValues.");
  }
  showScreen("joining", "Connecting", "Joining the lab", RELAY);
  clearPackStorage();
  keepScreenOn();
  document.addEventListener("hidden" in document ? "visibilitychange" : "webkitvisibilitychange", onVisibilityChange);
  if (fromHost) {
    deviceSecret = fromHost.secret;
    return pair();
  }
  loadSecret(function (secret, isKept) {
    deviceSecret = secret;
    storageWarning = isKept ? "" : "This browser stores nothing, so it must be paired again after each reload.";
    showNotice(storageWarning);
    if (!token) return pair();
    // A header cannot hold what a mistyped token might.
    var link = openLink(token.replace(/[^ -~]/g, "?"), null, onRefusal);
    link.call("POST", "enroll", JSON.stringify({ secret: secret, name: name }), onPairingState);
  });
}

if (document.body) startAgent();
else document.addEventListener("DOMContentLoaded", startAgent);
