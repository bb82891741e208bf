test("reads a property", function (t) {
  t.log("the greeting is", t.properties.greeting);
  assert.match(t.properties.greeting, /\S/);
});

// A test may also return a promise.
test("waits for a timer", function (t, done) {
  var began = Date.now();
  setTimeout(function () {
    t.measure("waited", Date.now() - began, "ms");
    done();
  }, 10);
});
