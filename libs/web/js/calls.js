// What a test asks of its agent: the network, the job's servers, and being woken later.
Relaylab.installCalls = function (global, host, makePromise, skip) {
  "use strict";

  var DEFAULT_TIMEOUT = 10000;
  /** A relay that takes longer than this over a request is taken to be away. */
  var RELAY_PATIENCE = 1000;
  /** @type {Record<string, string>} */
  var LACKS = {
    connect: "TCP or TLS",
    listen: "listening sockets",
    udp: "UDP",
    websocket: "WebSocket",
    wake: "way to wake a test",
    trust: "say in which certificates it trusts",
    exec: "way to run commands"
  };
  /** @type {Record<string, (reply: Reply) => void>} */
  var waiting = {};
  var lastId = 0;
  /** When each request that the relay should answer at once was made.
   * @type {Record<string, number>} */
  var owed = {};
  /** The order that a server has yet to confirm, and the calls that must not overtake it, as nobody may be waiting for it.
   * @type {string | null} */
  var unconfirmed = null;
  /** @type {{key: string, isOrder: boolean, send: () => void}[]} */
  var held = [];
  /** The test, or the hook, at whose end the servers will next be asked.
   * @type {Scope | null} */
  var answerable = null;

  /** @type {Calls["expect"]} */
  function expect(scope, key, what, options, onSilence) {
    var ms = (options && options.timeout) || DEFAULT_TIMEOUT;
    // Made now, so that its stack shows the caller.
    /** @type {any} */
    var error = new Error();
    return makePromise(function (resolve, reject) {
      var timer = global.setTimeout(function () {
        var silence = onSilence && onSilence();
        deliver(key, silence || { error: "timed out after " + ms + " ms", code: "timeout" });
      }, ms);
      waiting[key] = function (reply) {
        global.clearTimeout(timer);
        if (reply.log) host.log(reply.log);
        if (reply.error === undefined) return resolve(reply.value);
        error.message = what + ": " + reply.error;
        error.code = reply.code;
        // Catching the exception does not undo these two: the test has not shown what it set out to.
        if (reply.code === "lab" && !scope.labError) scope.labError = error.message;
        if (reply.code === "skip") scope.skip = error.message;
        reject(error);
      };
    });
  }

  /** @type {Calls["deliver"]} */
  function deliver(key, reply) {
    var receiver = waiting[key];
    delete waiting[key];
    delete owed[key];
    if (key === unconfirmed) {
      unconfirmed = null;
      sendHeld();
    }
    if (receiver) receiver(reply);
    return !!receiver;
  }

  function sendHeld() {
    for (var next; !unconfirmed && (next = held.shift()); ) {
      if (!waiting[next.key]) continue;
      if (next.isOrder) unconfirmed = next.key;
      next.send();
    }
  }

  /** @param {Scope} scope @param {string} operation */
  function need(scope, operation) {
    if (!host.can || !host.can(operation)) skip(scope, "this agent has no " + (LACKS[operation] || operation));
  }

  /** @param {string} caller @param {object | undefined} options @param {string[]} known */
  function checkOptions(caller, options, known) {
    Object.keys(options || {}).forEach(function (key) {
      if (known.indexOf(key) < 0) throw new TypeError(caller + "() takes the options " + known.join(", ") + ", not " + key);
    });
  }

  /** @param {Scope} scope @param {string} operation @param {string} what @param {any} values @param {any} [options] */
  function call(scope, operation, what, values, options) {
    need(scope, operation);
    var id = ++lastId;
    var send = /** @type {NonNullable<Host["call"]>} */ (host.call);
    var json = JSON.stringify(values);
    var isForRelay = operation === "server" || operation === "mail";
    if (isForRelay && values.operation !== "seen") owed[id] = Date.now();
    var promise = expect(scope, String(id), what, options, function () {
      send(id, "cancel", "{}");
      // The relay's silence is not the device's failure.
      return isForRelay ? { error: "the relay did not answer", code: "lab" } : undefined;
    });
    var isOrder = operation === "server" && values.operation !== "seen";
    held.push({ key: String(id), isOrder: isOrder, send: send.bind(null, id, operation, json) });
    sendHeld();
    return promise;
  }

  /** Text, or bytes as an array of numbers.
   * @param {any} data */
  function wireData(data) {
    if (data === undefined || typeof data === "string") return data;
    if (Object.prototype.toString.call(data) === "[object ArrayBuffer]") data = new Uint8Array(data);
    if (!data || typeof data.length !== "number") throw new TypeError("data is text or an array of bytes, not " + Relaylab.inspect(data));
    return Array.prototype.slice.call(data);
  }

  /** @param {Scope} scope @param {any} opened */
  function socketOf(scope, opened) {
    var id = opened.socket;
    var socket = {
      host: opened.host,
      port: opened.port,
      /** Who sent the last datagram, or who is at the other end. */
      peer: opened.peer,
      send: function (/** @type {unknown} */ data, /** @type {any} */ to) {
        return call(scope, "send", "send", { socket: id, data: wireData(data), to: to && { host: to.host, port: to.port } });
      },
      receive: function (/** @type {any} */ options) {
        checkOptions("receive", options, ["length", "binary", "timeout"]);
        var values = { socket: id, binary: !!(options && options.binary), length: options && options.length };
        return call(scope, "receive", "receive", values, options).then(function (/** @type {any} */ received) {
          socket.peer = received.peer || socket.peer;
          return received.data;
        });
      },
      accept: function (/** @type {any} */ options) {
        return call(scope, "accept", "accept", { socket: id }, options).then(socketOf.bind(null, scope));
      },
      close: function () {
        return call(scope, "close", "close", { socket: id });
      }
    };
    return socket;
  }

  /** @param {Scope} scope @param {string} operation @param {string} what @param {object} values @param {any} options */
  function open(scope, operation, what, values, options) {
    return call(scope, operation, what, values, options).then(socketOf.bind(null, scope));
  }

  /** @param {Scope} scope @param {string} url */
  function checkTrust(scope, url) {
    var servers = host.servers || {};
    // A browser would refuse every test certificate, good or bad, and so prove nothing.
    for (var name in servers) {
      if (/^(https|wss):/.test(url) && url.indexOf(":" + servers[name].port) > 0) need(scope, "trust");
    }
  }

  /** JSON would drop what a mistyped name gives, and with it the check or the fault.
   * @param {string} operation @param {any} values */
  function checkValues(operation, values) {
    Object.keys(values || {}).forEach(function (key) {
      var value = values[key];
      var isLost = value === undefined || (typeof value === "number" && !isFinite(value)) || (value === null && operation === "expect");
      if (isLost) throw new TypeError(operation + "() got " + value + " as its " + key);
    });
  }

  /** Refuses an expectation that nobody would answer for.
   * @param {Scope} scope */
  function checkAnswerable(scope) {
    if (host.role) return;
    if (!answerable || (scope.isTest && scope !== answerable)) throw new Error("expect() came too late to be checked; return the promise that leads to it");
    if (answerable.isSetUp) throw new Error("in before(), expect() would hold for one test only; call it in beforeEach()");
  }

  /** @param {Scope} scope @param {string} handler @param {any} state @param {object} trigger */
  function wake(scope, handler, state, trigger) {
    if (!scope.isTest || scope.over || scope.sleeps) throw new Error("a running test can ask to be woken once");
    if (!api.handlers[handler]) throw new Error('no onWake("' + handler + '", ...) is registered');
    need(scope, "wake");
    scope.sleeps = true;
    return call(scope, "wake", "wake", { handler: handler, state: state === undefined ? null : state, trigger: trigger });
  }

  /** Each takes the scope of the `t` that it was called on first.
   * @type {Record<string, (scope: Scope, ...values: any[]) => unknown>} */
  var methods = {
    fetch: function (scope, url, options) {
      var given = options || {};
      checkOptions("t.fetch", options, ["method", "headers", "body", "binary", "timeout"]);
      checkTrust(scope, url);
      var values = { url: url, method: given.method || "GET", headers: given.headers || {}, body: wireData(given.body), binary: !!given.binary };
      return call(scope, "fetch", "fetch " + url, values, options);
    },
    websocket: function (scope, url, options) {
      checkTrust(scope, url);
      return open(scope, "websocket", "open " + url, { url: url }, options);
    },
    connect: function (scope, to, options) {
      checkOptions("t.connect", options, ["tls", "timeout"]);
      var tls = options && options.tls !== undefined ? !!options.tls : /^(tls|https|wss):/.test(to.url || "");
      return open(scope, "connect", "connect to " + to.host + ":" + to.port, { host: to.host, port: to.port, tls: tls }, options);
    },
    listen: function (scope, options) {
      return open(scope, "listen", "listen", { port: (options && options.port) || 0 }, options);
    },
    udp: function (scope, options) {
      return open(scope, "udp", "open a UDP socket", { port: (options && options.port) || 0 }, options);
    },
    server: function (scope, name) {
      var address = host.servers && host.servers[name];
      need(scope, "server");
      if (!address) throw new Error('the pack declares no server named "' + name + '"');
      /** @type {Record<string, unknown>} */
      var server = { host: address.host, port: address.port, url: address.url };
      ["set", "respond", "send", "expect", "seen", "push", "call"].forEach(function (operation) {
        server[operation] = function (/** @type {any} */ values) {
          if (/^(set|respond|expect)$/.test(operation)) checkValues(operation, values);
          if (operation === "expect") checkAnswerable(scope);
          var patience = { timeout: DEFAULT_TIMEOUT + ((values && values.wait) || 0) };
          var control = { server: name, operation: operation, arguments: values === undefined ? {} : values };
          return call(scope, "server", name + "." + operation, control, patience);
        };
      });
      return server;
    },
    wakeAfter: function (scope, ms, handler, state) {
      if (!(ms >= 0)) throw new TypeError("t.wakeAfter() needs a number of milliseconds");
      return wake(scope, handler, state, { alarm: Math.round(ms) });
    },
    wakeOn: function (scope, protocol, handler, state) {
      if (protocol !== "tcp" && protocol !== "udp") throw new TypeError('t.wakeOn() listens on "tcp" or "udp"');
      return wake(scope, handler, state, { listen: protocol });
    }
  };

  /** @type {Calls} */
  var api = {
    methods: methods,
    handlers: {},
    call: call,
    expect: expect,
    deliver: deliver,
    areServersClean: false,
    isRelayOverdue: function () {
      return Object.keys(owed).some(function (id) {
        return Date.now() - owed[id] > RELAY_PATIENCE;
      });
    },
    // What a test told the servers must not count for the next one, even if a crash or an outage kept it from ending.
    begin: function (scope) {
      answerable = scope;
      if (api.areServersClean) return;
      return call(scope, "server", "the test servers", { operation: "begin" }).then(function () {
        api.areServersClean = true;
      });
    },
    // Each test answers for what it told the servers to expect, and leaves them as it found them.
    settle: function (scope) {
      answerable = null;
      api.areServersClean = false;
      return call(scope, "server", "the test servers", {}).then(function (/** @type {any} */ settlement) {
        api.areServersClean = true;
        if (settlement.log) host.log(settlement.log);
        if (settlement.unmet.length && scope.failure === null && scope.skip === null) scope.failure = settlement.unmet.join("\n");
      });
    }
  };
  return api;
};
