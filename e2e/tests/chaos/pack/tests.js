// What the tests of a distributed pack do. They share a path and a topic, so that what one leaves behind shows.
/* exported served, partnered */
/* global assert, setTimeout, Promise */

function prepare(t, path, name) {
  var web = t.server("web");
  return web.expect({ path: path, times: 1 }).then(function () {
    return web.respond({ path: path, body: name });
  }).then(function () {
    return new Promise(function (resolve) { setTimeout(resolve, 30); });
  });
}

function served(t, name, passes) {
  return prepare(t, "/it", name).then(function () {
    return passes && t.fetch(t.server("web").url + "/it").then(function (response) {
      assert.strictEqual(response.body, name);
    });
  });
}

function partnered(t, name, passes) {
  var peer = t.partner("peer");
  // A call that a partner serves late still reaches the server, and so these paths differ.
  var path = "/" + name;
  return peer.call("note", { call: name + " " + Math.random() }).then(function () {
    return prepare(t, path, name);
  }).then(function () {
    return peer.call("pass on", { path: path, passes: passes });
  }).then(function () {
    return t.receive("body");
  }).then(function (body) {
    assert.strictEqual(body, name);
  });
}
