// The secret that is this device's identity.
/* exported loadSecret, randomId, recallHostToken */
/* global RELAY, Uint8Array */

var DATABASE_PATIENCE_MS = 10000;

/** 128 random bits, written as a UUID. */
function randomId() {
  var digits = crypto.getRandomValues(new Uint8Array(32));
  var next = 0;
  return "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx".replace(/x/g, function () {
    return (digits[next++] & 15).toString(16);
  });
}

/**
 * A host that launches this page gives it the device's secret, then a dot and the device's tags and facts as JSON.
 * That lasts as long as the tab, so that a link cannot replace the identity of a browser that was paired.
 * @param {string | null} given @returns {{secret: string, tags: string[], facts: Facts} | null}
 */
function recallHostToken(given) {
  var key = "relaylab.token " + RELAY;
  try {
    if (given) sessionStorage.setItem(key, given);
    else given = sessionStorage.getItem(key);
  } catch (noStorage) {
    // After a reload, the host launches the page again.
  }
  try {
    var parts = /** @type {RegExpExecArray} */ (/^(\w+)\.(.*)$/.exec(given || ""));
    var about = JSON.parse(parts[2]);
    return { secret: parts[1], tags: about.tags, facts: about.facts };
  } catch (noToken) {
    return null;
  }
}

/**
 * Browsers write localStorage to disk seconds later, so a crash soon after pairing would lose the secret. IndexedDB
 * writes before it answers, and so has the last word where it exists.
 * @param {(secret: string, isKept: boolean) => void} onLoaded
 */
function loadSecret(onLoaded) {
  var key = "relaylab.secret " + RELAY;
  var secret = randomId();
  var isOver = false;

  /** @param {boolean} isKept */
  function finish(isKept) {
    if (isOver) return;
    isOver = true;
    try {
      localStorage.setItem(key, secret);
      isKept = true;
    } catch (noStorage) {
      // The database may have it.
    }
    onLoaded(secret, isKept);
  }
  var giveUp = finish.bind(null, false);

  try {
    secret = localStorage.getItem(key) || secret;
  } catch (noStorage) {
    // As above.
  }
  try {
    var opening = indexedDB.open("relaylab", 1);
    opening.onerror = giveUp;
    opening.onupgradeneeded = function () {
      opening.result.createObjectStore("secrets");
    };
    opening.onsuccess = function () {
      var transaction = opening.result.transaction("secrets", "readwrite");
      var store = transaction.objectStore("secrets");
      var reading = store.get(key);
      reading.onsuccess = function () {
        if (reading.result) secret = reading.result;
        else store.put(secret, key);
      };
      transaction.oncomplete = finish.bind(null, true);
      transaction.onabort = giveUp;
      opening.result.close();
    };
    setTimeout(giveUp, DATABASE_PATIENCE_MS);
  } catch (noDatabase) {
    giveUp();
  }
}
