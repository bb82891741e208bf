// Numbers a job's events and delivers them in batches, one at a time.
/* exported openOutbox */

/** A character takes at most three bytes, so this keeps to the protocol's 512 KiB. */
var BATCH_CHARACTERS = 170000;
/** With more than this waiting, logs are dropped. Results never are. */
var BACKLOG_CHARACTERS = 8 << 20;
var GATHER_MS = 20;

/** The relay refuses half a surrogate pair, which is the only kind that JSON.stringify escapes.
 * @param {string} json */
function withoutLoneSurrogates(json) {
  return json.replace(/\\(\\|ud[89a-f]..)/g, function (escape) {
    return escape.length > 2 ? "\ufffd" : escape;
  });
}

/** @param {Link} link @param {string} path @param {() => void} onClosed The relay has closed the job. */
function openOutbox(link, path, onClosed) {
  /** @type {string[]} */
  var waiting = [];
  var backlog = 0;
  var count = 0;
  var isSending = false;
  var timer = 0;
  /** @type {(() => void) | null} */
  var onDelivered = null;

  function send() {
    clearTimeout(timer);
    timer = 0;
    if (isSending) return;
    if (!waiting.length) {
      var callback = onDelivered;
      onDelivered = null;
      if (callback) callback();
      return;
    }
    var first = count - waiting.length;
    var size = waiting[0].length;
    for (var taken = 1; taken < waiting.length && size + waiting[taken].length < BATCH_CHARACTERS; taken++) {
      size += waiting[taken].length;
    }
    backlog -= size;
    isSending = true;
    var batch = '{"first":' + first + ',"events":[' + waiting.splice(0, taken).join() + "]}";
    link.call("POST", path, withoutLoneSurrogates(batch), function (ack) {
      isSending = false;
      if (ack.closed) onClosed();
      else send();
    });
  }

  /** @param {string} kind @param {any} value */
  function add(kind, value) {
    if (backlog > BACKLOG_CHARACTERS && kind === "log") return;
    if (backlog > BACKLOG_CHARACTERS && value.log) value.log = "[left out while the relay was behind]\n";
    var json = '{"' + kind + '":' + JSON.stringify(value) + "}";
    waiting.push(json);
    backlog += json.length;
    count++;
    timer = timer || setTimeout(send, GATHER_MS);
  }

  return {
    add: add,
    /** Calls back once the relay has every event. A later call takes the place of this one.
     * @param {() => void} callback */
    deliver: function (callback) {
      onDelivered = callback;
      send();
    },
    /** @param {string} [reason] */
    finish: function (reason) {
      add("finished", { count: count + 1, reason: reason });
      send();
    }
  };
}
