// The frame's line to the agent.
/* exported later, cancelLater, now, toJson, post, flush, hurry, fromAgent, callAgent, greetAgent */
/* global currentTest */

// The runtime replaces the timers, and tests may fake them and the clock.
var later = setTimeout.bind(window);
var cancelLater = clearTimeout.bind(window);
var now = window.performance && performance.now ? performance.now.bind(performance) : Date.now;
var toJson = JSON.stringify;

var channel = new MessageChannel();
/** @type {Message[]} */
var unsent = [];
var flushTimer = 0;
/** A message costs more than a small test, so a unit with very many tests goes over to batches. */
var promptMessagesLeft = 200;
/** @type {Record<number, (error: Error | null, value?: unknown) => void>} */
var awaitedReplies = {};
var lastCall = 0;

/** @type {Record<string, (value: any) => void>} */
var fromAgent = {
  reply: function (reply) {
    var callback = awaitedReplies[reply.id];
    delete awaitedReplies[reply.id];
    callback(reply.error === null ? null : new Error(reply.error), reply.value);
  }
};

function flush() {
  cancelLater(flushTimer);
  flushTimer = 0;
  if (currentTest) currentTest.isKnownToAgent = true;
  unsent.push(["running", currentTest && currentTest.name]);
  channel.port1.postMessage(toJson(unsent.splice(0, unsent.length)));
}

/** @param {string} kind @param {unknown} [value] */
function post(kind, value) {
  var last = unsent[unsent.length - 1];
  if (kind === "log" && last && last[0] === kind && last[1].length < 16384) last[1] += value;
  else unsent.push([kind, value]);
  flushTimer = flushTimer || later(flush, 0);
}

/** Sends now, in case what comes next never returns. */
function hurry() {
  if (promptMessagesLeft-- > 0) flush();
  else flushTimer = flushTimer || later(flush, 0);
}

/** @param {string} operation @param {string[]} values @param {(error: Error | null, value?: unknown) => void} callback */
function callAgent(operation, values, callback) {
  awaitedReplies[++lastCall] = callback;
  post("call", { id: lastCall, operation: operation, values: values });
  flush();
}

function greetAgent() {
  channel.port1.onmessage = function (event) {
    fromAgent[event.data[0]](event.data[1]);
  };
  addEventListener("pagehide", function () {
    post("left");
    flush();
  });
  parent.postMessage("relaylab", "*", [channel.port2]);
}
