// Each test ends at once. Its handler runs later, in a fresh context, and gives the verdict.

test("an alarm wakes the device on time", function (t) {
  var sleep = Number(t.properties.sleep_ms);
  return t.wakeAfter(sleep, "alarm", { due: Date.now() + sleep });
});

onWake("alarm", function (t, wake) {
  var late = Date.now() - wake.state.due;
  t.measure("late", late, "ms");
  assert.ok(late >= -5, "woken " + -late + " ms early");
  assert.ok(late <= Number(t.properties.tolerance_ms), "woken " + late + " ms late");
});

["tcp", "udp"].forEach(function (protocol) {
  test("a message over " + protocol + " wakes the device", function (t) {
    var message = "wake up " + Math.random();
    return t.wakeOn(protocol, "message", { expected: message }).then(function (address) {
      return t.server("caller").push({ protocol: protocol, port: address.port, data: message, after: Number(t.properties.sleep_ms) });
    });
  });
});

onWake("message", function (t, wake) {
  t.log("called by", wake.from.host);
  assert.strictEqual(wake.data, wake.state.expected);
});
