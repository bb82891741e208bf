test("downloads a file", function (t) {
  return t.fetch(t.server("web").url + "/playlist.m3u8").then(function (response) {
    assert.strictEqual(response.body, t.readText("www/playlist.m3u8"));
  });
});

test("downloads a range", function (t) {
  return t.fetch(t.server("web").url + "/bytes/1000000", { headers: { Range: "bytes=260002-260006" } }).then(function (response) {
    assert.strictEqual(response.status, 206);
    assert.strictEqual(response.body, "cdefg");
  });
});

test("uploads a body with its headers", function (t) {
  var web = t.server("web");
  return web
    .expect({ method: "POST", path: "/echo", headers: { "x-device": "ready" }, contains: "naïve 日本語", times: 1 })
    .then(function () {
      return t.fetch(web.url + "/echo", { method: "POST", headers: { "X-Device": "ready" }, body: "naïve 日本語" });
    })
    .then(function (response) {
      assert.strictEqual(response.body, "naïve 日本語");
    });
});

test("follows redirects", function (t) {
  return t.fetch(t.server("web").url + "/redirect/3").then(function (response) {
    assert.strictEqual(response.body, "arrived");
  });
});

test("sees an error status", function (t) {
  return t.fetch(t.server("web").url + "/status/503").then(function (response) {
    assert.strictEqual(response.status, 503);
  });
});

test("sends credentials, and is not answered from a cache", function (t) {
  var api = t.server("api");
  return t.fetch(api.url + "/token").then(function (token) {
    var options = { headers: { Authorization: "Bearer " + token.body } };
    return t
      .fetch(api.url + "/account", options)
      .then(function (first) {
        assert.strictEqual(first.status, 200);
        return t.fetch(api.url + "/account", options);
      })
      .then(function (second) {
        assert.strictEqual(second.status, 401);
      });
  });
});

test("downloads fast enough", function (t) {
  var began = Date.now();
  return t.fetch(t.server("web").url + "/bytes/2000000", { timeout: 60000 }).then(function (response) {
    var speed = Math.round(response.size / Math.max(Date.now() - began, 1));
    t.measure("download", speed, "kB/s");
    assert.strictEqual(response.size, 2000000);
    assert.ok(speed >= Number(t.properties.least_kb_per_s), "only " + speed + " kB/s");
  });
});
