// Walks a job's units, while its events go out and mail comes in.
/* exported runJob */
/* global RELAY, WAIT, clearPackStorage, launchApp, openOutbox, prepareScriptFrame, relayOperations, runUnit,
   showProgress, showScreen */

/** Chromium keeps a removed frame's process for a while, and would put the next frame in it, even if it loops. */
var PROCESS_EXIT_MS = 4000;

/**
 * @param {Link} link @param {Job} job @param {string} deviceName @param {Facts} facts
 * @param {() => void} onClosed The job is over, whether it finished or the relay gave it up.
 */
function runJob(link, job, deviceName, facts, onClosed) {
  var path = "jobs/" + job.id + "/";
  var isPartner = job.role !== "device";
  var outbox = openOutbox(link, path + "events", onClosed);
  /** @type {Manifest} */
  var manifest;
  /** @type {Record<string, string>} */
  var secrets = {};
  /** @type {RunningUnit | null} */
  var current = null;
  var isCancelled = false;
  var isHalted = false;
  var isAsking = false;
  var grants = 0;
  var unitsDone = 0;
  /** @type {Record<string, number>} */
  var counts = { passed: 0, failed: 0 };
  var redraw = 0;

  function drawProgress() {
    var left = job.tasks.reduce(function (sum, task) {
      return sum + task.count;
    }, 1);
    redraw = 0;
    showProgress(unitsDone / (unitsDone + left), counts);
  }

  /** @param {Unit} unit */
  function showRunning(unit) {
    showScreen("running", "Run " + job.run + " on " + deviceName, manifest.name, unit.name);
  }

  /** @param {Unit} unit @param {string} kind @param {any} value */
  function report(unit, kind, value) {
    outbox.add(kind, value);
    if (kind === "prompt") {
      isAsking = true;
      showScreen("asking", "Waiting for a tester", value["case"], value.text || "", "harness prompts");
    } else if (kind === "result") {
      if (isAsking) showRunning(unit);
      isAsking = false;
      counts[value.status] = (counts[value.status] || 0) + 1;
      redraw = redraw || setTimeout(drawProgress, 200);
    }
  }

  /** @param {boolean} isEmpty @param {boolean} [mayBeLooping] */
  function endUnit(isEmpty, mayBeLooping) {
    current = null;
    unitsDone++;
    outbox.add("ended", { empty: isEmpty });
    if (mayBeLooping) setTimeout(startNext, PROCESS_EXIT_MS);
    else startNext();
  }

  /** @param {Unit} unit @param {string[]} patterns @param {JobServers | null} servers @returns {ScriptUnit} */
  function settingsFor(unit, patterns, servers) {
    /** @type {Record<string, string>} */
    var properties = {};
    [manifest.properties, job.properties, secrets].forEach(function (layer) {
      for (var name in layer) properties[name] = layer[name];
    });
    return {
      name: unit.name,
      root: RELAY + path + "files/",
      files: unit.action.script ? unit.action.script.files : [],
      timeout: unit.timeout,
      patterns: patterns,
      properties: properties,
      secrets: Object.keys(secrets).map(function (name) {
        return secrets[name];
      }),
      facts: facts,
      unattended: job.unattended,
      isBenchmark: manifest.type === "benchmark",
      servers: servers ? servers.servers : undefined,
      roles: Object.keys(unit.roles || {})
    };
  }

  /** Asked before each script, as a relay that has restarted must start them again.
   * @param {(servers: JobServers | null) => void} onStarted @param {(problem: Problem) => void} onRefusal */
  function startServers(onStarted, onRefusal) {
    if (manifest.servers) link.call("PUT", path + "servers", null, onStarted, onRefusal);
    else onStarted(null);
  }

  /** @param {Unit} unit @param {string[]} patterns @param {JobServers | null} servers */
  function execute(unit, patterns, servers) {
    if (isHalted) return;
    if (isCancelled) {
      outbox.add("result", { status: "not_run", message: "cancelled" });
      return endUnit(false);
    }
    var settings = settingsFor(unit, patterns, servers);
    var page = unit.action.page && unit.action.page.file;
    current = runUnit(settings, page, relayOperations(link, path, servers), report.bind(null, unit), function (isEmpty, mayBeLooping) {
      endUnit(isEmpty && patterns.length > 0, mayBeLooping);
    });
    showRunning(unit);
    drawProgress();
  }

  /** @param {Unit} unit @param {string[]} patterns */
  function prepare(unit, patterns) {
    if (!unit.action.script) return execute(unit, patterns, null);
    startServers(execute.bind(null, unit, patterns), function (problem) {
      if (isHalted) return;
      outbox.add("result", { status: "error", message: "cannot start the test servers: " + problem.message });
      endUnit(false);
    });
  }

  /** A partner reports nothing: one frame answers mail until the job is over.
   * @param {JobServers | null} servers */
  function serveAsPartner(servers) {
    if (isHalted) return;
    var operations = manifest.partner || { scripts: [], commands: {} };
    var unit = { name: "Partner, as " + job.role, timeout: Infinity, action: { script: { files: operations.scripts } } };
    var settings = settingsFor(unit, [], servers);
    settings.role = job.role;
    settings.commands = Object.keys(operations.commands);
    current = runUnit(settings, undefined, relayOperations(link, path, servers), function (kind, value) {
      if (kind === "result" && !isCancelled) showScreen("stopped", "Stopped", unit.name, value.message);
    }, function () {
      current = null;
    });
    showRunning(unit);
    readMail(0);
  }

  function askForMore() {
    link.call("PUT", path + "grants/" + ++grants, null, function (grant) {
      job.tasks = grant.tasks;
      job.open_ended = grant.tasks.length > 0;
      startNext();
    });
  }

  function startNext() {
    var task = job.tasks[0];
    if (isHalted) return;
    if (isCancelled || (!task && !job.open_ended)) return outbox.finish();
    // The relay decides on retries when it learns how a unit ended.
    if (!task) return outbox.deliver(askForMore);
    var unit = manifest.units[task.unit];
    outbox.add("started", { unit: task.unit++, attempt: task.attempt });
    if (!--task.count) job.tasks.shift();
    // A browser keeps no record, so only the relay can see to it that a unit that crashes it is not run again.
    outbox.deliver(prepare.bind(null, unit, (task.cases && task.cases.patterns) || []));
    if (unit.action.script) prepareScriptFrame();
  }

  /** An open request for mail also holds the lease.
   * @param {number} after */
  function readMail(after) {
    link.call("GET", path + "mail?after=" + after + "&" + WAIT, null, function (mailbox) {
      if (mailbox.closed) return onClosed();
      var launch = mailbox.mail.filter(function (/** @type {Mail} */ mail) {
        return isPartner && mail.topic === "page" && mail.body.launch;
      }).pop();
      // The session is the ticket: without the credential it opens only this job's mailbox.
      if (launch) return launchApp(launch, { job: job.id, ticket: String(link.session), home: location.href.replace(/#.*/, "") }, RELAY);
      mailbox.mail.forEach(function (/** @type {Mail} */ mail) {
        after = mail.number;
        isCancelled = isCancelled || mail.topic === "cancel";
        if (current && isCancelled) current.abort("not_run", "cancelled");
        if (current && mail.topic === "answer") current.answer(mail.body);
        else if (current) current.mail(mail);
      });
      readMail(after);
    });
  }

  /** @param {string} what @param {Problem} problem */
  function giveUp(what, problem) {
    var reason = "cannot get " + what + ": " + problem.message;
    // The device's calls go unanswered, which makes its tests errors.
    if (isPartner) return readMail(0);
    outbox.add("result", { status: "error", message: reason });
    outbox.finish(reason);
  }

  function fetchSecrets() {
    link.call("GET", path + "secrets", null, function (answer) {
      secrets = answer;
      startNext();
    }, giveUp.bind(null, "the run's secrets"));
  }

  link.longestPause = Math.min(link.longestPause, job.lease / 5);
  link.call("GET", "bundles/" + job.bundle + "/manifest", null, function (answer) {
    manifest = answer;
    if (isPartner) startServers(serveAsPartner, serveAsPartner.bind(null, null));
    else if (job.has_secrets) fetchSecrets();
    else startNext();
  }, giveUp.bind(null, "the pack's manifest"));
  if (!isPartner) readMail(0);

  return {
    /** Stops where it is.
     * @param {() => void} [onDelivered] Called once the relay has all that was reported. */
    halt: function (onDelivered) {
      isHalted = true;
      clearTimeout(redraw);
      if (current) current.drop();
      current = null;
      clearPackStorage();
      if (onDelivered) outbox.deliver(onDelivered);
    }
  };
}
