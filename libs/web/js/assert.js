// `assert`, with the names and meanings of Node's.
(function () {
  "use strict";

  var inspect = Relaylab.inspect;

  /** @typedef {string | Error | undefined} Message */

  /** @param {{message: string, actual?: unknown, expected?: unknown}} details */
  function AssertionError(details) {
    /** @type {any} */
    var error = new Error(details.message);
    error.name = "AssertionError";
    error.code = "ERR_ASSERTION";
    error.actual = details.actual;
    error.expected = details.expected;
    return error;
  }
  // ES5 cannot subclass Error and keep its stack, so `instanceof` goes by the code.
  if (typeof Symbol === "function" && Symbol.hasInstance) {
    Object.defineProperty(AssertionError, Symbol.hasInstance, {
      value: function (/** @type {any} */ error) {
        return !!error && error.code === "ERR_ASSERTION";
      }
    });
  }

  /** @param {Message} message @param {string} detail @param {unknown} [actual] @param {unknown} [expected] */
  function fail(message, detail, actual, expected) {
    if (message instanceof Error) throw message;
    var text = message === undefined ? detail : detail ? message + " (" + detail + ")" : String(message);
    throw AssertionError({ message: text, actual: actual, expected: expected });
  }

  /** @param {any} a @param {any} b */
  function same(a, b) {
    return a === b ? a !== 0 || 1 / a === 1 / b : a !== a && b !== b;
  }

  /** @param {unknown} a @param {unknown} b */
  function similar(a, b) {
    return a == b || same(a, b); // eslint-disable-line eqeqeq
  }

  /** @param {unknown} value */
  function kindOf(value) {
    return Object.prototype.toString.call(value).slice(8, -1);
  }

  /** @param {any} collection @returns {unknown[][]} */
  function entriesOf(collection) {
    /** @type {unknown[][]} */
    var entries = [];
    collection.forEach(function (/** @type {unknown} */ value, /** @type {unknown} */ key) {
      entries.push([key, value]);
    });
    return entries;
  }

  /** @param {any} value @returns {any[]} */
  function ownKeys(value) {
    /** @type {any[]} */
    var symbols = Object.getOwnPropertySymbols ? Object.getOwnPropertySymbols(value) : [];
    return symbols.filter(Object.prototype.propertyIsEnumerable, value).concat(Object.keys(value));
  }

  /** @param {any} a @param {any} b @param {boolean} strict @param {unknown[][]} open @returns {boolean} */
  function deepEqual(a, b, strict, open) {
    if (same(a, b)) return true;
    var aIsObject = typeof a === "object" && a !== null;
    var bIsObject = typeof b === "object" && b !== null;
    if (!aIsObject || !bIsObject) return !strict && aIsObject === bIsObject && similar(a, b);
    var kind = kindOf(a);
    if (kind !== kindOf(b) || (strict && Object.getPrototypeOf(a) !== Object.getPrototypeOf(b))) return false;
    for (var i = 0; i < open.length; i++) if (open[i][0] === a && open[i][1] === b) return true;

    /** @param {unknown} x @param {unknown} y */
    function equal(x, y) {
      return deepEqual(x, y, strict, open);
    }
    var keys = ownKeys(a);
    open.push([a, b]);
    var result =
      keys.length === ownKeys(b).length &&
      sameContents(kind, a, b, equal) &&
      keys.every(function (key) {
        return Object.prototype.propertyIsEnumerable.call(b, key) && equal(a[key], b[key]);
      });
    open.pop();
    return result;
  }

  /**
   * Compares what an object holds besides its enumerable properties.
   * @param {string} kind @param {any} a @param {any} b @param {(x: unknown, y: unknown) => boolean} equal
   */
  function sameContents(kind, a, b, equal) {
    if (/^(Date|Number|String|Boolean|BigInt|Symbol)$/.test(kind)) return same(a.valueOf(), b.valueOf());
    if (/^(Promise|WeakMap|WeakSet|WeakRef)$/.test(kind)) return false;
    if (kind === "Array") return a.length === b.length;
    if (kind === "RegExp" || kind === "URL") return String(a) === String(b);
    if (kind === "Error") return a.name === b.name && a.message === b.message && equal(a.cause, b.cause);
    if (/ArrayBuffer$/.test(kind)) return equal(new Uint8Array(a), new Uint8Array(b));
    if (kind === "DataView") {
      return equal(new Uint8Array(a.buffer, a.byteOffset, a.byteLength), new Uint8Array(b.buffer, b.byteOffset, b.byteLength));
    }
    if (kind !== "Map" && kind !== "Set") return true;
    /** @param {any} from @param {any} other */
    function unmatched(from, other) {
      return entriesOf(from).filter(function (entry) {
        return !other.has(entry[0]) || (kind === "Map" && !equal(entry[1], other.get(entry[0])));
      });
    }
    var left = unmatched(b, a);
    return (
      a.size === b.size &&
      unmatched(a, b).every(function (entry) {
        return left.some(function (candidate, index) {
          return equal(entry, candidate) && left.splice(index, 1);
        });
      })
    );
  }

  /** @param {unknown} value @param {Message} [message] */
  function ok(value, message) {
    if (!value) fail(message, "expected a truthy value, got " + inspect(value), value, true);
  }

  /** @type {any} */
  var assert = function (/** @type {unknown} */ value, /** @type {Message} */ message) {
    ok(value, message);
  };

  /** @param {string} name @param {string} negated @param {(a: unknown, b: unknown) => boolean} holds */
  function comparison(name, negated, holds) {
    /** @param {boolean} wanted */
    function check(wanted) {
      return function (/** @type {unknown} */ actual, /** @type {unknown} */ expected, /** @type {Message} */ message) {
        if (arguments.length < 2) throw new TypeError("a comparison needs an actual and an expected value");
        if (holds(actual, expected) === wanted) return;
        var detail = wanted ? inspect(expected) + ", got " + inspect(actual) : "anything but " + inspect(expected);
        fail(message, "expected " + detail, actual, expected);
      };
    }
    assert[name] = check(true);
    assert[negated] = check(false);
  }
  comparison("equal", "notEqual", similar);
  comparison("strictEqual", "notStrictEqual", same);
  comparison("deepEqual", "notDeepEqual", function (a, b) {
    return deepEqual(a, b, false, []);
  });
  comparison("deepStrictEqual", "notDeepStrictEqual", function (a, b) {
    return deepEqual(a, b, true, []);
  });

  /** @param {boolean} wanted */
  function matcher(wanted) {
    return function (/** @type {unknown} */ text, /** @type {RegExp} */ pattern, /** @type {Message} */ message) {
      if (!(pattern instanceof RegExp)) throw new TypeError("the second argument must be a regular expression");
      if (typeof text === "string" && pattern.test(text) === wanted) return;
      fail(message, "expected " + inspect(text) + (wanted ? " to match " : " not to match ") + pattern, text, pattern);
    };
  }

  /** @param {any} error @param {any} expected */
  function isExpectedError(error, expected) {
    if (expected instanceof RegExp) return expected.test(String(error));
    if (typeof expected === "function") {
      if (expected.prototype && error instanceof expected) return true;
      var isErrorClass = expected === Error || expected === AssertionError || expected.prototype instanceof Error;
      return !isErrorClass && expected(error) === true;
    }
    var keys = Object.keys(expected).concat(expected instanceof Error ? ["name", "message"] : []);
    return keys.every(function (key) {
      var actual = Object(error)[key];
      var isPattern = expected[key] instanceof RegExp && typeof actual === "string";
      return isPattern ? expected[key].test(actual) : deepEqual(actual, expected[key], true, []);
    });
  }

  /** @param {boolean} threw @param {unknown} error @param {any} expected @param {Message} message */
  function expectError(threw, error, expected, message) {
    if (typeof expected === "string") expectError(threw, error, undefined, expected);
    else if (!threw) fail(message, "expected an error, but there was none");
    else if (expected !== undefined && !isExpectedError(error, expected)) {
      fail(message, "expected an error like " + inspect(expected) + ", got " + inspect(error), error, expected);
    }
  }

  /** @param {unknown} error @param {unknown} expected @param {Message} message */
  function unexpectedError(error, expected, message) {
    fail(typeof expected === "string" ? expected : message, "expected no error, got " + inspect(error), error);
  }

  /** @param {Function} body @returns {{threw: boolean, error?: unknown}} */
  function attempt(body) {
    if (typeof body !== "function") throw new TypeError("the first argument must be a function");
    try {
      body();
      return { threw: false };
    } catch (error) {
      return { threw: true, error: error };
    }
  }

  /** @param {any} subject @returns {PromiseLike<unknown>} */
  function promiseOf(subject) {
    var promise = typeof subject === "function" ? subject() : subject;
    if (!promise || typeof promise.then !== "function") throw new TypeError("expected a promise, got " + inspect(promise));
    return promise;
  }

  assert.AssertionError = AssertionError;
  assert.ok = ok;
  assert.match = matcher(true);
  assert.doesNotMatch = matcher(false);
  /** @param {Message} message */
  assert.fail = function (message) {
    fail(message === undefined ? "failed" : message, "");
  };
  /** @param {unknown} value */
  assert.ifError = function (value) {
    if (value !== undefined && value !== null) unexpectedError(value, undefined, undefined);
  };
  /** @param {Function} body @param {unknown} expected @param {Message} message */
  assert.throws = function (body, expected, message) {
    var outcome = attempt(body);
    expectError(outcome.threw, outcome.error, expected, message);
  };
  /** @param {Function} body @param {unknown} expected @param {Message} message */
  assert.doesNotThrow = function (body, expected, message) {
    var outcome = attempt(body);
    if (outcome.threw) unexpectedError(outcome.error, expected, message);
  };
  /** @param {unknown} subject @param {unknown} expected @param {Message} message */
  assert.rejects = function (subject, expected, message) {
    return promiseOf(subject).then(
      function () {
        expectError(false, undefined, expected, message);
      },
      function (error) {
        expectError(true, error, expected, message);
      }
    );
  };
  /** @param {unknown} subject @param {unknown} expected @param {Message} message */
  assert.doesNotReject = function (subject, expected, message) {
    return promiseOf(subject).then(undefined, function (error) {
      unexpectedError(error, expected, message);
    });
  };

  Relaylab.assert = assert;
})();
