function roundTrip(opening, text, to) {
  return opening.then(function (socket) {
    return socket
      .send(text, to)
      .then(function () {
        return socket.receive({ length: text.length });
      })
      .then(function (echo) {
        assert.strictEqual(echo, text);
        return socket.close();
      });
  });
}

test("a WebSocket echoes", function (t) {
  return roundTrip(t.websocket(t.server("socket").url), "over WebSocket");
});

test("a WebSocket receives what it did not ask for", function (t) {
  var server = t.server("socket");
  return t.websocket(server.url).then(function (socket) {
    return server
      .send({ data: "news" })
      .then(function () {
        return socket.receive();
      })
      .then(function (message) {
        assert.strictEqual(message, "news");
        return socket.close();
      });
  });
});

test("TCP carries more than a window", function (t) {
  return roundTrip(t.connect(t.server("tcp")), new Array(10001).join("0123456789"));
});

test("UDP echoes", function (t) {
  return roundTrip(t.udp(), "over UDP", t.server("udp"));
});

test("UDP goes on after a lost datagram", function (t) {
  var server = t.server("udp");
  return t.udp().then(function (socket) {
    function exchange(text, timeout) {
      return socket.send(text, server).then(function () {
        return socket.receive({ timeout: timeout });
      });
    }
    return server
      .set({ loss: 1 })
      .then(function () {
        return assert.rejects(exchange("lost", 200), { code: "timeout" });
      })
      .then(function () {
        return server.set({ loss: null });
      })
      .then(function () {
        return exchange("found");
      })
      .then(function (echo) {
        assert.strictEqual(echo, "found");
      });
  });
});
