test("timers fire in the order of their delays", function (t, done) {
  var order = [];
  setTimeout(function () {
    assert.deepStrictEqual(order, ["now", "first"]);
    done();
  }, 40);
  setTimeout(function () {
    order.push("first");
  }, 0);
  order.push("now");
});

test("a cleared timer does not fire", function (t, done) {
  var fired = false;
  clearTimeout(setTimeout(function () {
    fired = true;
  }, 1));
  setTimeout(function () {
    assert.strictEqual(fired, false);
    done();
  }, 10);
});

test("an interval repeats until it is cleared", function (t, done) {
  var ticks = 0;
  var interval = setInterval(function () {
    if (++ticks < 3) return;
    clearInterval(interval);
    setTimeout(function () {
      assert.strictEqual(ticks, 3);
      done();
    }, 10);
  }, 2);
});

test("promises settle before timers", { skip: typeof Promise === "undefined" && "this engine has no Promise" }, function () {
  var order = [];
  return new Promise(function (resolve) {
    setTimeout(resolve, 0);
    Promise.resolve().then(function () {
      order.push("promise");
    });
  }).then(function () {
    assert.deepStrictEqual(order, ["promise"]);
  });
});
