// The work that an input sets off: timers, frames and requests. The app has settled when none of it is left.
/* exported SOON_MS, now, later, unschedule, isHopping, isInBackground, threwInBackground, openWork, setBackground, hold, hasSettled, isBusy, trackWork, listensToAnimations */
/* global aftermath, changeCount, noteChanges */

var SOON_MS = 600;
/** What the app puts off for longer is no answer to a key. */
var LATEST_MS = 5000;
/** What goes on for longer is taken to go on for ever, and no later input waits for it. */
var LONGEST_SETTLING_MS = 2000;
var LONGEST_LOOP_MS = 1000;
var MOST_IDLE_CALLBACKS = 8;
var FASTEST_CLOCK_MS = 100;

/** The page's own, from before an app or this file replaces them. */
var later = setTimeout.bind(window);
var unschedule = clearTimeout.bind(window);
var now = Date.now;

/** @type {Task[]} */
var tasks = [];
/** @type {Task | null} */
var runningTask = null;
var changesAtCallback = 0;
var isInBackground = false;
var threwInBackground = false;
var listensToAnimations = false;
/** Whether new work is the last input's. */
var isWorkOpen = true;
var hops = new MessageChannel();
/** The count of changes when the hop under way began, or -1. */
var hopFrom = -1;

/** Frameworks render from messages of their own, and a message sent after theirs arrives after them. */
function hop() {
  if (hopFrom < 0) hops.port2.postMessage(0);
  hopFrom = changeCount;
}

function openWork() {
  isWorkOpen = true;
  hop();
}

/** @param {number} delay @param {Function} [callback] @returns {Task} */
function addTask(delay, callback) {
  var parent = runningTask;
  noteChanges();
  var isLoop = parent && callback && delay >= FASTEST_CLOCK_MS && String(parent.callback) === String(callback);
  /** @type {Task} */
  var task = {
    isSoon: delay <= SOON_MS,
    isBackground: false,
    idle: parent && changeCount === changesAtCallback ? parent.idle + 1 : 0,
    looped: parent && isLoop ? parent.looped + delay : 0,
    callback: callback
  };
  task.isBackground = isInBackground || !isWorkOpen || delay > LATEST_MS || task.idle > MOST_IDLE_CALLBACKS || task.looped >= LONGEST_LOOP_MS;
  if (!task.isBackground) tasks.push(task);
  return task;
}

/** @param {Task} task */
function dropTask(task) {
  var index = tasks.indexOf(task);
  if (index >= 0) tasks.splice(index, 1);
}

/** Keeps the app from counting as settled until the answer is called. */
function hold() {
  var task = addTask(0);
  task.isRequest = true;
  return function () {
    dropTask(task);
    if (!task.isBackground) openWork();
  };
}

/** @param {Task} task @param {unknown} self @param {IArguments} values */
function runTask(task, self, values) {
  noteChanges();
  runningTask = task;
  changesAtCallback = changeCount;
  threwInBackground = isInBackground = task.isBackground;
  if (!isInBackground) isWorkOpen = true;
  try {
    /** @type {Function} */ (task.callback).apply(self, values);
    threwInBackground = false;
  } finally {
    noteChanges();
    if (!isInBackground) hop();
    runningTask = null;
    isInBackground = false;
  }
}

/** @param {string} start @param {string[]} stops @param {Record<number, Task>} byId */
function trackTimers(start, stops, byId) {
  var page = /** @type {any} */ (window);
  var own = page[start];
  var repeats = start === "setInterval";
  if (!own) return;
  page[start] = function (/** @type {unknown} */ callback, /** @type {number} */ delay) {
    var values = Array.prototype.slice.call(arguments);
    if (typeof callback !== "function") return own.apply(window, values);
    // A quick interval is an animation, which ends. A slow one is a clock.
    var task = addTask(repeats && delay > FASTEST_CLOCK_MS ? Infinity : Number(delay) || 0, callback);
    values[0] = function () {
      if (!repeats) forget(id);
      runTask(task, this, arguments);
      if (repeats) task.idle = changeCount === changesAtCallback ? task.idle + 1 : 0;
      if (repeats && task.idle > MOST_IDLE_CALLBACKS) demote(task);
    };
    var id = own.apply(window, values);
    byId[id] = task;
    return id;
  };

  /** @param {number} id */
  function forget(id) {
    if (byId[id]) dropTask(byId[id]);
    delete byId[id];
  }
  stops.forEach(function (stop) {
    var ownStop = page[stop];
    page[stop] = function (/** @type {number} */ id) {
      forget(id);
      ownStop.call(window, id);
    };
  });
}

/** @param {Task} task */
function demote(task) {
  task.isBackground = true;
  dropTask(task);
}

/** @param {any} owner @param {string} name */
function trackPromises(owner, name) {
  var own = owner && owner[name];
  if (!own) return;
  owner[name] = function () {
    var answer = own.apply(this, arguments);
    if (!answer) return answer;
    var release = hold();
    // A promise of its own, so that a rejection which the app ignores stays unhandled.
    return answer.then(function (/** @type {unknown} */ value) {
      release();
      return value;
    }, function (/** @type {unknown} */ error) {
      release();
      throw error;
    });
  };
}

function trackRequests() {
  var send = XMLHttpRequest.prototype.send;
  XMLHttpRequest.prototype.send = function (/** @type {any} */ body) {
    if (!(/** @type {any} */ (this).isRelaylabs)) this.addEventListener("loadend", hold());
    send.call(this, body);
  };
  trackPromises(window, "fetch");
  trackPromises(HTMLMediaElement.prototype, "play");
  ["json", "text", "blob", "arrayBuffer"].forEach(function (name) {
    trackPromises(window.Response && Response.prototype, name);
  });
}

function trackNavigation() {
  // The next document ends this wait, and the limit does if the navigation comes to nothing.
  addEventListener("beforeunload", function () {
    hold();
  });
  ["back", "forward", "go"].forEach(function (name) {
    var past = /** @type {any} */ (history);
    var own = past[name];
    past[name] = function () {
      var release = hold();
      addEventListener("popstate", function arrived() {
        removeEventListener("popstate", arrived);
        release();
      });
      later(release, SOON_MS);
      own.apply(history, arguments);
    };
  });
}

/** @param {boolean} value */
function setBackground(value) {
  noteChanges();
  isInBackground = value;
}

function isHopping() {
  return hopFrom >= 0;
}

/** @param {() => void} onHop */
function trackWork(onHop) {
  /** @type {Record<number, Task>} */
  var timers = {};
  trackTimers("setTimeout", ["clearTimeout", "clearInterval"], timers);
  trackTimers("setInterval", [], timers);
  trackTimers("requestAnimationFrame", ["cancelAnimationFrame"], {});
  trackRequests();
  trackNavigation();
  hops.port1.onmessage = function () {
    var from = hopFrom;
    noteChanges();
    hopFrom = -1;
    if (changeCount !== from && isWorkOpen) hop();
    onHop();
  };
  var listen = Node.prototype.addEventListener;
  Node.prototype.addEventListener = function (/** @type {string} */ name) {
    if (/(transition|animation)end$/i.test(name)) listensToAnimations = true;
    listen.apply(this, /** @type {any} */ (arguments));
  };
  addEventListener("load", function () {
    aftermath.startedAt = now();
    openWork();
  });
}

function isBusy() {
  return tasks.length > 0;
}

/** @param {boolean} isPatient @param {() => boolean} isStillMoving Asked once no work is left. */
function hasSettled(isPatient, isStillMoving) {
  var waited = now() - aftermath.startedAt;
  var limit = isPatient ? LATEST_MS + SOON_MS : LONGEST_SETTLING_MS;
  tasks.filter(function (task) {
    return waited > (task.isRequest ? LATEST_MS : limit) && (task.isSoon || isPatient);
  }).forEach(demote);
  var isLoading = document.readyState === "loading" || (document.readyState !== "complete" && waited < LATEST_MS);
  var hasWork = tasks.some(function (task) {
    return task.isSoon || isPatient;
  });
  // A hidden page draws no frames and puts off its timers.
  if (isLoading || (!document.hidden && (hasWork || (waited < limit && (isHopping() || isStillMoving()))))) return false;
  isWorkOpen = false;
  return true;
}
