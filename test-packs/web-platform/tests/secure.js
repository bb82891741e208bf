beforeEach(function (t) {
  if (!t.facts.secure_context) t.skip("it needs a secure context, and the agent's page came over plain HTTP");
});

test("crypto.subtle computes a digest", function () {
  return crypto.subtle.digest("SHA-256", new Uint8Array([97, 98, 99])).then(function (digest) {
    assert.deepStrictEqual([].slice.call(new Uint8Array(digest), 0, 4), [0xba, 0x78, 0x16, 0xbf]);
  });
});

test("Encrypted Media offers Clear Key", function (t, done) {
  agentPage.hasKeySystem("org.w3.clearkey", 'video/mp4; codecs="avc1.42E01E"', function (error, isOffered) {
    done(error || (isOffered ? undefined : new Error("the key system was refused")));
  });
});
