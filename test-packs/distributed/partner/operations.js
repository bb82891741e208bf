// Calls the device as soon as both are ready, and tells it what came back.
operation("call on cue", function (t, device) {
  return t
    .barrier("ready")
    .then(function () {
      return t.connect(device);
    })
    .then(function (socket) {
      t.log("connected to", device.host);
      return socket.receive({ length: device.length });
    })
    .then(function (greeting) {
      return t.send("device", "heard", greeting);
    });
});
