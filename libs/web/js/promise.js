// Enough of Promise for the runtime's own calls, on engines that have none. It never becomes a global.
Relaylab.promiseFor = function (global, onUnhandled) {
  "use strict";

  if (typeof global.Promise === "function") {
    return function (start) {
      return new global.Promise(start);
    };
  }

  /** @type {MakePromise} */
  function make(start) {
    /** @type {{isRejected: boolean, value: unknown} | null} */
    var outcome = null;
    /** @type {(() => void)[]} */
    var waiting = [];
    var isDecided = false;
    var isHandled = false;

    /** @param {boolean} isRejected @param {any} value */
    function settle(isRejected, value) {
      if (!isRejected && value && typeof value.then === "function") {
        value.then(settle.bind(null, false), settle.bind(null, true));
        return;
      }
      outcome = { isRejected: isRejected, value: value };
      global.setTimeout(function () {
        if (isRejected && !isHandled) onUnhandled(value);
        while (waiting.length) /** @type {() => void} */ (waiting.shift())();
      }, 0);
    }

    /** @param {boolean} isRejected @param {unknown} value */
    function decide(isRejected, value) {
      if (!isDecided) settle(isRejected, value);
      isDecided = true;
    }

    /** @param {Function} [onValue] @param {Function} [onError] */
    function then(onValue, onError) {
      isHandled = true;
      return make(function (resolve, reject) {
        function react() {
          var known = /** @type {{isRejected: boolean, value: unknown}} */ (outcome);
          var handler = known.isRejected ? onError : onValue;
          try {
            if (typeof handler === "function") resolve(handler(known.value));
            else (known.isRejected ? reject : resolve)(known.value);
          } catch (error) {
            reject(error);
          }
        }
        if (outcome && !waiting.length) global.setTimeout(react, 0);
        else waiting.push(react);
      });
    }

    try {
      start(decide.bind(null, false), decide.bind(null, true));
    } catch (error) {
      decide(true, error);
    }
    return { then: then, "catch": then.bind(null, undefined) };
  }
  return make;
};
