// A unit's own localStorage is a stand-in, so these go through the agent to the device's.

/** @param {string} value @param {(error?: Error) => void} done */
function storeAndRead(value, done) {
  agentPage.setItem("value", value, function (error) {
    if (error) return done(error);
    agentPage.getItem("value", function (error, stored) {
      done(error || (stored === value ? undefined : new Error("the value came back changed")));
    });
  });
}

test("keeps text in any script", function (t, done) {
  storeAndRead("caf\u00e9 \u65e5\u672c \ud83d\udcfa", done);
});

test("has room for the app's data", function (t, done) {
  storeAndRead(new Array(Number(t.properties.storage_kb) * 1024 + 1).join("x"), done);
});

test("forgets what is removed", function (t, done) {
  storeAndRead("old", function (error) {
    if (error) return done(error);
    agentPage.removeItem("value", function () {
      agentPage.getItem("value", function (error, stored) {
        done(error || (stored === null ? undefined : new Error("the value is still there")));
      });
    });
  });
});
