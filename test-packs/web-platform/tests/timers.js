test("a timer does not fire early", function (t, done) {
  var began = Date.now();
  setTimeout(function () {
    var waited = Date.now() - began;
    t.measure("a 100 ms timer", waited, "ms");
    // A coarse clock may show a little less.
    assert.ok(waited >= 80, "it fired after " + waited + " ms");
    done();
  }, 100);
});

test("performance.now() advances and never goes back", function (t) {
  var first = performance.now();
  var next = first;
  for (var until = Date.now() + 1000; next === first && Date.now() < until; ) next = performance.now();
  assert.ok(next > first, "it went from " + first + " to " + next);
  t.measure("resolution", next - first, "ms");
});

test("animation frames keep coming", { timeout: 20000 }, function (t, done) {
  var times = [];
  requestAnimationFrame(function onFrame(time) {
    if (times.push(time) <= 20) return requestAnimationFrame(onFrame);
    t.measure("frame interval", (time - times[0]) / 20, "ms");
    done(time > times[0] ? undefined : new Error("the frames' times do not advance"));
  });
});
