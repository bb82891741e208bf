// The runtime's calls: HTTP and WebSocket from this frame, and the relay through the agent.
/* exported CALLS, startCall */
/* global ArrayBuffer, Uint8Array, callAgent, recorder, toJson */

/** A longer body is counted and not kept. */
var LARGEST_DATA = 16 << 20;
var UTF8_SEQUENCE = /[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}|[\x80-\xff]/g;

/** @typedef {(reply: Reply) => void} Respond */
/** @typedef {{socket: WebSocket, messages: (string | ArrayBuffer)[], readers: (() => void)[], ending?: Reply}} Connection */

/** @type {Connection[]} */
var connections = [];
/** How to give up each call that is under way.
 * @type {Record<number, (() => void) | void>} */
var cancellers = {};

/** @param {Uint8Array} bytes */
function decodeUtf8(bytes) {
  if (window.TextDecoder) return new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
  var text = "";
  for (var i = 0; i < bytes.length; i += 8192) text += String.fromCharCode.apply(null, /** @type {any} */ (bytes.subarray(i, i + 8192)));
  return text.replace(UTF8_SEQUENCE, function (sequence) {
    try {
      return decodeURIComponent(escape(sequence));
    } catch (malformed) {
      return "\ufffd";
    }
  });
}

/** Text, or bytes as an array of numbers.
 * @param {string | ArrayBuffer} data @param {boolean} isBinary */
function forScript(data, isBinary) {
  if (typeof data !== "string") return isBinary ? Array.prototype.slice.call(new Uint8Array(data)) : decodeUtf8(new Uint8Array(data));
  if (!isBinary) return data;
  return unescape(encodeURIComponent(data)).split("").map(function (byte) {
    return byte.charCodeAt(0);
  });
}

/** @param {string | number[]} data */
function forWire(data) {
  return Array.isArray(data) ? new Uint8Array(data) : data;
}

/** @param {string} lines */
function parseHeaders(lines) {
  /** @type {Record<string, string>} */
  var headers = Object.create(null);
  lines.split("\r\n").forEach(function (line) {
    var name = line.split(":")[0].toLowerCase();
    if (name) headers[name] = (name in headers ? headers[name] + ", " : "") + line.slice(name.length + 1).trim();
  });
  return headers;
}

/** The browser's refusal would look like a fault of the network, and pass a test that expects one.
 * @param {string} url @param {string} scheme The one without TLS. @returns {Reply | undefined} */
function obstacleTo(url, scheme) {
  var match = new RegExp("^" + scheme + "(s?)://", "i").exec(url);
  if (!match) return { error: "the address must start with " + scheme + ":// or " + scheme + "s://", code: "usage" };
  if (location.protocol === "https:" && !match[1]) return { error: "a page that came over HTTPS may not use " + scheme + "://", code: "skip" };
}

/** Each may throw, and may answer with a function that gives it up.
 * @type {Record<string, (values: any, respond: Respond) => (() => void) | void>} */
var CALLS = {
  fetch: function (values, respond) {
    var obstacle = obstacleTo(values.url, "http");
    if (obstacle) return respond(obstacle);
    var request = new XMLHttpRequest();
    request.open(values.method.toUpperCase(), values.url);
    request.responseType = "arraybuffer";
    for (var name in values.headers) request.setRequestHeader(name, values.headers[name]);
    request.onload = function () {
      var bytes = request.response || new ArrayBuffer(0);
      respond({
        value: {
          status: request.status,
          url: request.responseURL || values.url,
          headers: parseHeaders(request.getAllResponseHeaders()),
          size: bytes.byteLength,
          body: bytes.byteLength > LARGEST_DATA ? null : forScript(bytes, values.binary)
        }
      });
    };
    request.onerror = function () {
      respond({ error: "the request failed, or the server does not allow the origin null", code: "network" });
    };
    request.send(forWire(values.body));
    return request.abort.bind(request);
  },
  websocket: function (values, respond) {
    var obstacle = obstacleTo(values.url, "ws");
    if (obstacle) return respond(obstacle);
    var socket = new WebSocket(values.url);
    /** @type {Connection} */
    var connection = { socket: socket, messages: [], readers: [] };
    socket.binaryType = "arraybuffer";
    socket.onclose = function () {
      respond({ error: "the connection failed", code: "network" });
    };
    socket.onopen = function () {
      socket.onclose = function (event) {
        endConnection(connection, event.wasClean ? { value: { data: null } } : { error: "the connection was cut", code: "network" });
      };
      respond({ value: { socket: connections.push(connection) - 1 } });
    };
    socket.onmessage = function (event) {
      connection.messages.push(event.data);
      serveReaders(connection);
    };
    return socket.close.bind(socket);
  },
  send: function (values, respond) {
    var socket = connections[values.socket].socket;
    if (values.data === undefined) throw new TypeError("there is no data to send");
    if (socket.readyState !== socket.OPEN) return respond({ error: "the connection is closed", code: "network" });
    socket.send(forWire(values.data));
    respond({ value: null });
  },
  receive: function (values, respond) {
    var connection = connections[values.socket];
    function read() {
      var message = connection.messages.shift();
      respond(message === undefined ? /** @type {Reply} */ (connection.ending) : { value: { data: forScript(message, values.binary) } });
    }
    connection.readers.push(read);
    serveReaders(connection);
    return function () {
      connection.readers.splice(connection.readers.indexOf(read), 1);
    };
  },
  close: function (values, respond) {
    var connection = connections[values.socket];
    connection.socket.close();
    connection.messages = [];
    endConnection(connection, { value: { data: null } });
    respond({ value: null });
  },
  server: function (values, respond) {
    askRelay("server", toJson(values), respond);
  },
  // The relay stores mail, so no secret may be in it.
  mail: function (values, respond) {
    askRelay("mail", recorder.mask(toJson(values)), respond);
  }
};

/** @param {Connection} connection */
function serveReaders(connection) {
  while (connection.readers.length && (connection.messages.length || connection.ending)) connection.readers.splice(0, 1)[0]();
}

/** @param {Connection} connection @param {Reply} ending What a reader gets once no message is left. */
function endConnection(connection, ending) {
  connection.ending = connection.ending || ending;
  serveReaders(connection);
}

/** @param {string} operation @param {string} json @param {Respond} respond */
function askRelay(operation, json, respond) {
  callAgent(operation, [json], function (error, reply) {
    respond(error ? { error: error.message, code: "usage" } : /** @type {Reply} */ (reply));
  });
}

/** @param {(id: number, json: string) => void} onReply @param {number} id @param {string} operation @param {string} json */
function startCall(onReply, id, operation, json) {
  var cancel = cancellers[id];
  /** @type {Respond} */
  function respond(reply) {
    if (!(id in cancellers)) return;
    delete cancellers[id];
    onReply(id, toJson(reply));
  }
  if (operation === "cancel") {
    delete cancellers[id];
    if (cancel) cancel();
    return;
  }
  cancellers[id] = undefined;
  try {
    cancel = CALLS[operation](JSON.parse(json), respond);
    if (id in cancellers) cancellers[id] = cancel;
  } catch (error) {
    respond({ error: String(error), code: "usage" });
  }
}
