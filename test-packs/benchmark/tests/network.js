bench("a small request", function (t) {
  return t.fetch(t.server("web").url + "/bytes/100").then(function (response) {
    assert.strictEqual(response.size, 100);
  });
});

// Measurements of one name are samples of one figure.
test("download 8 MB", function (t) {
  function download(left) {
    var began = performance.now();
    return t.fetch(t.server("web").url + "/bytes/8000000", { timeout: 120000 }).then(function (response) {
      assert.strictEqual(response.size, 8000000);
      t.measure("throughput", 8000 / Math.max(performance.now() - began, 1), "MB/s");
      return left > 1 && download(left - 1);
    });
  }
  return download(7);
});
