test("the date has been set", function (t) {
  var now = new Date();
  t.log("the device says", now.toISOString());
  assert.ok(now.getUTCFullYear() >= Number(t.properties.earliest_year), "set the clock, or certificates will be refused");
});

test("the clock keeps pace with timers", function (t, done) {
  var began = Date.now();
  setTimeout(function () {
    var waited = Date.now() - began;
    t.measure("a 50 ms timer", waited, "ms");
    // A coarse clock may show a little less, and a busy device much more.
    assert.ok(waited >= 30 && waited < 10000, "a 50 ms timer took " + waited + " ms by the clock");
    done();
  }, 50);
});

test("dates work past 2038", function () {
  assert.strictEqual(new Date(Math.pow(2, 31) * 1000).toISOString(), "2038-01-19T03:14:08.000Z");
  assert.strictEqual(new Date(2040, 1, 29, 12).getDate(), 29);
});
