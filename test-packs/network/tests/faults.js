// A server that is out of reach also makes a fetch fail, so the server must confirm that it was asked.
function fetchWith(t, faults, options) {
  var web = t.server("web");
  return web
    .expect({ path: "/bytes/20000" })
    .then(function () {
      return web.set(faults);
    })
    .then(function () {
      return t.fetch(web.url + "/bytes/20000", options);
    });
}

test("waits for a slow server", function (t) {
  var began = Date.now();
  return fetchWith(t, { delay: 100, bandwidth: 100000 }).then(function (response) {
    assert.strictEqual(response.size, 20000);
    assert.ok(Date.now() - began >= 250, "the response came sooner than the server sent it");
  });
});

test("does not take half a response for a whole one", function (t) {
  return assert.rejects(fetchWith(t, { cut_at: 10000 }), { code: "network" });
});

test("gives up on a stalled response", function (t) {
  return assert.rejects(fetchWith(t, { stall_at: 10000 }, { timeout: 1000 }), { code: "timeout" });
});

test("works again afterwards", function (t) {
  return fetchWith(t, {}).then(function (response) {
    assert.strictEqual(response.size, 20000);
  });
});
