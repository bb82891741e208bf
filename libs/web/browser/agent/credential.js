// The secret that is this device's identity.
/* exported loadSecret, randomId */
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
