test("accepts a good certificate", function (t) {
  return t.fetch(t.server("good").url + "/redirect/0").then(function (response) {
    assert.strictEqual(response.body, "arrived");
  });
});

// A device whose clock was never set fails the first of these, as it should.
["expired", "wrong-host", "untrusted"].forEach(function (name) {
  test("refuses a certificate that is " + name, function (t) {
    return assert.rejects(t.connect(t.server(name)), { code: "certificate" });
  });
});
