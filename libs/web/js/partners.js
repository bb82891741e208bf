// Distributed tests: calls, messages and barriers between a job's roles, over its mailbox. A partner runs this too.
Relaylab.installPartners = function (global, host, makePromise, calls, openScope, timers) {
  "use strict";

  var DEVICE = "device";
  var CALL_TIMEOUT = 10000;
  /** A partner keeps its own time-outs, so one that is silent for this much longer is gone. */
  var SILENCE_MARGIN = 5000;
  /** How long the end of a test waits for a partner's timers, which may yet throw. The end of the unit waits for the rest. */
  var TIMER_GRACE = 1000;
  var FOR_EVER = { timeout: 2147483647 };
  var LONGEST_AWAITED = FOR_EVER.timeout - 1;
  /** Tells this context's calls and messages from those of earlier units. */
  var prefix = Math.random().toString(36).slice(2) + ":";
  var lastId = 0;
  /** Messages that nobody has asked for yet, and those who wait for one, by topic.
   * @type {Record<string, {bodies: unknown[], keys: string[]}>} */
  var topics = Object.create(null);
  /** The role that each unanswered call went to.
   * @type {Record<string, string>} */
  var asked = {};
  /** @type {Record<string, boolean>} */
  var used = {};
  /** The roles that may have something to say at the end of the unit.
   * @type {Record<string, boolean>} */
  var unheard = {};
  var hasSleeper = false;
  /** What a partner has opened for the current test.
   * @type {Record<string, any>} */
  var sockets = {};
  var log = "";
  /** The first error that nothing caught on this partner since a test last ended.
   * @type {string | null} */
  var fault = null;
  var isResumed = false;
  /** On a partner: the device's context that it last heard from, and whether that one is in a test. */
  var caller = "";
  var isInTest = false;
  var firstTimerOfTest = 0;
  /** Settles once the partner knows where the caller's servers are.
   * @type {any} */
  var located = null;

  /** @param {Scope} scope @param {string} to @param {string} topic @param {Record<string, unknown>} body */
  function post(scope, to, topic, body) {
    used[to] = unheard[to] = true;
    body.caller = host.role ? scope.caller : prefix;
    body.resumes = isResumed;
    return calls.call(scope, "mail", "reach " + to, { to: to, topic: topic, body: body });
  }

  /** @param {Scope} scope @param {string} role @param {string} operation @param {unknown} values @param {any} [options] */
  function callPartner(scope, role, operation, values, options) {
    var key = prefix + ++lastId;
    var timeout = (options && options.timeout) || CALL_TIMEOUT;
    var sent = post(scope, role, "call", { key: key, operation: operation, values: values === undefined ? {} : values, timeout: timeout });
    asked[key] = role;
    sent.then(undefined, function (/** @type {Error} */ error) {
      calls.deliver(key, { error: error.message, code: "lab" });
    });
    return calls.expect(scope, key, role + "." + operation, { timeout: timeout + SILENCE_MARGIN }, function () {
      return { error: "the partner did not answer", code: "lab" };
    });
  }

  /** @param {string} name */
  function topic(name) {
    return topics[name] || (topics[name] = { bodies: [], keys: [] });
  }

  /** @param {Scope} scope @param {string} name @param {any} options */
  function receive(scope, name, options) {
    var key = prefix + ++lastId;
    var promise = calls.expect(scope, key, 'wait for "' + name + '"', options);
    if (topic(name).bodies.length) calls.deliver(key, { value: topic(name).bodies.shift() });
    else topic(name).keys.push(key);
    return promise;
  }

  /** @param {Scope} scope @param {string} role @param {string} name @param {unknown} body */
  function send(scope, role, name, body) {
    return post(scope, role, "message", { topic: name, body: body });
  }

  /** @param {any[]} items @param {(item: any) => unknown} act */
  function inTurn(items, act) {
    return items.reduce(function (before, item) {
      return before.then(act.bind(null, item));
    }, makePromise(function (resolve) { resolve(); }));
  }

  calls.methods.partner = function (scope, role) {
    if ((host.roles || []).indexOf(role) < 0) throw new Error('this unit has no role "' + role + '"; name it under `roles`');
    return { call: callPartner.bind(null, scope, role) };
  };
  calls.methods.send = send;
  calls.methods.receive = receive;
  // The device under test gathers the partners, and then lets them go.
  calls.methods.barrier = function (scope, name, options) {
    var label = "barrier " + name;
    if (host.role) {
      return send(scope, DEVICE, label + " from " + host.role, null).then(receive.bind(null, scope, label, options));
    }
    var roles = (options && options.roles) || host.roles || [];
    return inTurn(roles, function (role) {
      used[role] = true;
      return receive(scope, label + " from " + role, options);
    }).then(function () {
      return inTurn(roles, function (role) {
        return send(scope, role, label, null);
      });
    });
  };

  /** @param {any} socket */
  function keep(socket) {
    sockets[socket.port] = socket;
    return { host: socket.host, port: socket.port };
  }

  /** @param {any} t @param {any} values */
  function listen(t, values) {
    return values.protocol === "udp" ? t.udp(values) : t.listen(values);
  }

  function ignore() {}

  /** @param {any} t @param {any} socket @param {boolean} isUdp */
  function echo(t, socket, isUdp) {
    socket.receive({ binary: true, timeout: FOR_EVER.timeout }).then(function (/** @type {number[] | null} */ data) {
      if (data === null) return socket.close();
      t.log("echoed " + data.length + " bytes to " + socket.peer.host + ":" + socket.peer.port);
      return socket.send(data, isUdp ? socket.peer : undefined).then(echo.bind(null, t, socket, isUdp));
    }).then(undefined, ignore);
  }

  /** @type {Record<string, (t: any, values: any, options: {timeout: number}) => unknown>} */
  var operations = {
    fetch: function (t, values, options) {
      var url = values.url;
      delete values.url;
      values.timeout = options.timeout;
      return t.fetch(url, values);
    },
    listen: function (t, values) {
      return listen(t, values).then(function (/** @type {any} */ socket) {
        socket.isUdp = values.protocol === "udp";
        return keep(socket);
      });
    },
    await: function (t, values, options) {
      var socket = sockets[values.port];
      if (!socket) throw new Error("nothing listens on port " + values.port + "; call listen first");
      /** @param {any} from */
      function read(from) {
        return from.receive({ timeout: options.timeout, binary: values.binary, length: values.length }).then(function (/** @type {unknown} */ data) {
          t.log("received " + Relaylab.inspect(data));
          if (!socket.isUdp) from.close();
          return { data: data, from: from.peer };
        });
      }
      return socket.isUdp ? read(socket) : socket.accept(options).then(read);
    },
    echo: function (t, values) {
      return listen(t, values).then(function (/** @type {any} */ socket) {
        function acceptNext() {
          socket.accept(FOR_EVER).then(function (/** @type {any} */ connection) {
            echo(t, connection, false);
            acceptNext();
          }, ignore);
        }
        if (values.protocol === "udp") echo(t, socket, true);
        else acceptNext();
        return keep(socket);
      });
    },
    send: function (t, values, options) {
      var isUdp = values.protocol === "udp";
      return (isUdp ? t.udp() : t.connect(values, options)).then(function (/** @type {any} */ socket) {
        return socket.send(values.data, isUdp ? values : undefined).then(function () {
          t.log("sent " + Relaylab.inspect(values.data) + " to " + values.host + ":" + values.port);
          return values.reply ? socket.receive(options) : null;
        }).then(function (/** @type {unknown} */ reply) {
          socket.close();
          return reply;
        });
      });
    },
    // The test is over. The answer proves that this partner lived through it, and brings its fault and the rest of its log.
    "end of test": function (_t, values) {
      // A test that fails never reaches the line that clears its timer.
      return endTest(TIMER_GRACE, TIMER_GRACE, !values.hasFailed);
    },
    "end of unit": function () {
      return endTest(LONGEST_AWAITED, Infinity, true);
    }
  };

  /** @param {number} longest Timers of up to this length are waited for. @param {number} patience @param {boolean} mayLinger */
  function endTest(longest, patience, mayLinger) {
    var first = firstTimerOfTest;
    var deadline = Date.now() + patience;
    var asker = caller;
    leaveTest();
    return makePromise(function whenQuiet(resolve, reject) {
      if (caller !== asker) return;
      if (timers.awaits(longest) && Date.now() < deadline) return global.setTimeout(whenQuiet, 10, resolve, reject);
      if (!mayLinger) timers.excuseFrom(first);
      resolve(fault);
      fault = null;
    });
  }

  function leaveTest() {
    for (var port in sockets) sockets[port].close().then(undefined, ignore);
    sockets = {};
    topics = Object.create(null);
    isInTest = false;
  }

  /** @param {{caller: string, resumes: boolean}} letter One from the device. */
  function followCaller(letter) {
    if (letter.caller !== caller) located = null;
    // The device crashed in its last test, and the next must not answer for that one.
    if (letter.caller !== caller && isInTest && !letter.resumes) {
      leaveTest();
      fault = null;
    }
    if (letter.caller !== caller && !letter.resumes) timers.excuseFrom(0);
    if (!isInTest) firstTimerOfTest = timers.nextId();
    caller = letter.caller;
    isInTest = true;
  }

  /** Each unit asks for the servers anew, and gets others if the relay has restarted.
   * @param {Scope} scope @param {() => unknown} act */
  function withServers(scope, act) {
    if (!host.servers) return act();
    located = located || calls.call(scope, "server", "the test servers", { operation: "locate" }).then(function (/** @type {any} */ servers) {
      host.servers = servers;
    }, function (/** @type {Error} */ error) {
      located = null;
      throw error;
    });
    return located.then(act);
  }

  /** @param {Scope} scope @param {any} request */
  function perform(scope, request) {
    var options = { timeout: request.timeout };
    if (Object.prototype.hasOwnProperty.call(operations, request.operation)) return operations[request.operation](scope.t, request.values, options);
    if ((host.commands || []).indexOf(request.operation) < 0) throw new Error("the partner has no such operation");
    return calls.call(scope, "exec", "its command", request, options);
  }

  /** @param {string} from @param {any} request */
  function serve(from, request) {
    var scope = openScope(request.operation, false);
    scope.caller = request.caller;
    var isAnswered = false;
    /** @param {Reply} reply */
    function answer(reply) {
      if (isAnswered) return;
      isAnswered = true;
      global.clearTimeout(timer);
      reply.log = log;
      log = "";
      post(scope, from, "reply", { key: request.key, reply: reply }).then(undefined, function (/** @type {Error} */ error) {
        post(scope, from, "reply", { key: request.key, reply: { error: error.message, code: "lab" } }).then(undefined, ignore);
      });
    }
    var timer = global.setTimeout(function () {
      // The caller has given up on what this operation still waits for.
      timers.excuseFrom(timer);
      answer({ error: "timed out after " + request.timeout + " ms", code: "timeout" });
    }, request.timeout);
    timers.excuseFrom(timer);
    makePromise(function (resolve) {
      resolve(withServers(scope, perform.bind(null, scope, request)));
    }).then(
      function (/** @type {unknown} */ value) {
        JSON.stringify(value);
        return { value: value };
      }
    ).then(answer, function (/** @type {any} */ error) {
      if (scope.skip !== null) answer({ error: scope.skip, code: "skip" });
      else answer({ error: Relaylab.describeError(error), code: scope.labError ? "lab" : error && error.code });
    });
  }

  /** @param {Scope} scope @param {string[]} roles @param {string} ending @param {{timeout: number}} options */
  function hearOut(scope, roles, ending, options) {
    return inTurn(roles, function (role) {
      var answer = callPartner(scope, role, ending, { hasFailed: scope.failure !== null }, options);
      if (ending === "end of unit") delete unheard[role];
      return answer.then(function (/** @type {string | null} */ found) {
        if (found && scope.failure === null) scope.failure = "on the partner " + role + ": " + found;
      }, function () {
        // It is lost, and this scope has the error.
        delete unheard[role];
      });
    }).then(function () {
      used = {};
      topics = Object.create(null);
    });
  }

  /** @param {string} text */
  function addToLog(text) {
    if (log.length < 32768) log += text.slice(0, 32768).replace(/^(?=.)/gm, "[" + host.role + "] ");
  }

  return {
    operation: function (name, body) {
      operations[name] = function (t, values) {
        return body(t, values);
      };
    },
    log: addToLog,
    fail: function (text) {
      if (fault === null) fault = text.slice(0, 4096);
      addToLog(text + "\n");
    },
    resume: function () {
      isResumed = true;
      (host.roles || []).forEach(function (role) {
        unheard[role] = true;
      });
    },
    mail: function (from, kind, body) {
      if (host.role && from === DEVICE && (kind === "call" || kind === "message")) followCaller(body);
      if (kind === "call" && host.role) serve(from, body);
      if (kind === "reply") {
        delete asked[body.key];
        calls.deliver(body.key, body.reply);
      }
      if (kind === "lost") {
        for (var key in asked) if (asked[key] === body.role) calls.deliver(key, { error: body.reason, code: "lab" });
      }
      if (kind !== "message") return;
      // An agent that restarts reads its mailbox from the start.
      if (!host.role && !isResumed && body.caller && body.caller !== prefix) return;
      var waiting = topic(body.topic);
      while (waiting.keys.length) if (calls.deliver(/** @type {string} */ (waiting.keys.shift()), { value: body.body })) return;
      waiting.bodies.push(body.body);
    },
    // A test that fails because its partner has gone must end as an error, so each partner is asked whether it lives.
    settle: function (scope) {
      if (scope.sleeps && scope.failure === null) {
        hasSleeper = true;
        return;
      }
      return hearOut(scope, scope.failure === null ? Object.keys(used) : host.roles || [], "end of test", { timeout: 5000 });
    },
    // A partner may be about to wake a test that sleeps, so it is heard out when that one has run.
    finish: function (scope) {
      var roles = hasSleeper ? [] : Object.keys(unheard);
      return roles.length ? hearOut(scope, roles, "end of unit", FOR_EVER) : null;
    }
  };
};
