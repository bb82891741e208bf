// What the agent does for a unit, because a frame with no origin cannot.
/* exported OPERATIONS, clearPackStorage */

var PACK_PREFIX = "relaylab.pack ";

/** @type {Operations} */
var OPERATIONS = {
  getItem: function (reply, key) {
    reply(localStorage.getItem(PACK_PREFIX + key));
  },
  setItem: function (reply, key, value) {
    reply(localStorage.setItem(PACK_PREFIX + key, value));
  },
  removeItem: function (reply, key) {
    reply(localStorage.removeItem(PACK_PREFIX + key));
  },
  hasKeySystem: function (reply, name, contentType) {
    if (!navigator.requestMediaKeySystemAccess) return reply(false);
    var wanted = [{ videoCapabilities: [{ contentType: contentType }] }];
    navigator.requestMediaKeySystemAccess(name, wanted).then(reply.bind(null, true), reply.bind(null, false));
  }
};

function clearPackStorage() {
  try {
    Object.keys(localStorage).forEach(function (key) {
      if (key.indexOf(PACK_PREFIX) === 0) localStorage.removeItem(key);
    });
  } catch (noStorage) {
    // Then nothing was stored.
  }
}
