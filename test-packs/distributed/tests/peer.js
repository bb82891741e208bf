// Only the orders go through the relay. The data goes straight from one device to the other.

["tcp", "udp"].forEach(function (protocol) {
  var isUdp = protocol === "udp";

  function open(t, address) {
    return isUdp ? t.udp() : t.connect(address);
  }

  test("the partner receives over " + protocol, function (t) {
    var peer = t.partner("peer");
    return peer.call("listen", { protocol: protocol }).then(function (address) {
      return open(t, address)
        .then(function (socket) {
          return socket.send("to the partner", address);
        })
        .then(function () {
          return peer.call("await", { port: address.port, length: 14 });
        })
        .then(function (received) {
          t.log("the partner at", address.host, "heard from", received.from.host);
          assert.strictEqual(received.data, "to the partner");
        });
    });
  });

  test("the device receives over " + protocol, function (t) {
    return (isUdp ? t.udp() : t.listen()).then(function (socket) {
      return t
        .partner("peer")
        .call("send", { protocol: protocol, host: socket.host, port: socket.port, data: "to the device" })
        .then(function () {
          return isUdp ? socket : socket.accept();
        })
        .then(function (connection) {
          return connection.receive({ length: 13 });
        })
        .then(function (data) {
          assert.strictEqual(data, "to the device");
        });
    });
  });

  test("round trips over " + protocol + " are quick", function (t) {
    return t.partner("peer").call("echo", { protocol: protocol }).then(function (address) {
      return open(t, address).then(function (socket) {
        var times = [];
        function bounce() {
          var began = Date.now();
          var text = "ping " + times.length;
          return socket
            .send(text, address)
            .then(function () {
              return socket.receive({ length: text.length });
            })
            .then(function (echo) {
              assert.strictEqual(echo, text);
              return times.push(Date.now() - began) < 21 && bounce();
            });
        }
        return bounce().then(function () {
          var median = times.sort(function (a, b) {
            return a - b;
          })[10];
          t.measure("round trip", median, "ms");
          assert.ok(median <= Number(t.properties.slowest_round_trip_ms), "a round trip takes " + median + " ms");
        });
      });
    });
  });
});

test("the two act together on a cue", function (t) {
  return t.listen().then(function (listener) {
    var call = t.partner("peer").call("call on cue", { host: listener.host, port: listener.port, length: 5 });
    return t
      .barrier("ready")
      .then(function () {
        return listener.accept();
      })
      .then(function (connection) {
        return connection.send("hello");
      })
      .then(function () {
        return t.receive("heard");
      })
      .then(function (heard) {
        assert.strictEqual(heard, "hello");
        return call;
      });
  });
});
