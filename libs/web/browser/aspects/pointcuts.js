// Finds an app's functions by their paths from `window`.
/* exported findFunctions, listOf */

/** @param {Pointcut | undefined} texts @returns {string[]} */
function listOf(texts) {
  return typeof texts === "string" ? [texts] : texts || [];
}

/** A wildcard reads no getter, since that would run the app's code.
 * @param {any} owner @param {string} segment @returns {string[]} */
function keysMatching(owner, segment) {
  if (segment.indexOf("*") < 0) return [segment];
  var pattern = new RegExp("^" + segment.replace(/\$/g, "\\$").replace(/\*/g, ".*") + "$");
  /** @type {string[]} */
  var keys = [];
  for (var holder = owner; holder && holder !== Object.prototype && holder !== Function.prototype; holder = Object.getPrototypeOf(holder)) {
    keys = keys.concat(Object.getOwnPropertyNames(holder).filter(isChosen, holder));
  }
  /** @this {object} @param {string} key */
  function isChosen(key) {
    var value = /** @type {PropertyDescriptor} */ (Object.getOwnPropertyDescriptor(this, key)).value;
    var isBuiltIn = typeof value === "function" && /\[native code\]/.test(Function.prototype.toString.call(value)) && value.name.indexOf("bound ") !== 0;
    return Boolean(value) && !isBuiltIn && key !== "relaylabAspect" && pattern.test(key) && keys.indexOf(key) < 0;
  }
  return keys;
}

/** @param {string} pointcut @returns {JoinPoint[]} */
function functionsAt(pointcut) {
  if (!/^[\w$*]+(\.[\w$*]+)*$/.test(pointcut)) throw new Error("`" + pointcut + "` is not a pointcut; write a path from window, as in player.set*");
  /** @type {JoinPoint[]} */
  var found = [{ owner: { window: window }, key: "window", path: "" }];
  pointcut.split(".").forEach(function (segment) {
    /** @type {JoinPoint[]} */
    var deeper = [];
    found.forEach(function (outer) {
      var owner = outer.owner[outer.key];
      if (Object(owner) !== owner) return;
      keysMatching(owner, segment).forEach(function (key) {
        deeper.push({ owner: owner, key: key, path: outer.path ? outer.path + "." + key : key });
      });
    });
    found = deeper;
  });
  // A constructor cannot be wrapped without breaking `new`.
  found = found.filter(function (point) {
    return typeof point.owner[point.key] === "function" && !/^[A-Z]|^constructor$/.test(point.key);
  });
  if (!found.length) throw new Error("`" + pointcut + "` matches no function; load the aspects after the app's code");
  return found;
}

/** Throws if one of the pointcuts matches nothing.
 * @param {Pointcut | undefined} pointcuts @param {Pointcut | undefined} except @returns {JoinPoint[]} */
function findFunctions(pointcuts, except) {
  /** @type {JoinPoint[]} */
  var left = [];
  /** @type {JoinPoint[]} */
  var found = [];
  listOf(except).forEach(function (pointcut) {
    left = left.concat(functionsAt(pointcut));
  });
  listOf(pointcuts).forEach(function (pointcut) {
    functionsAt(pointcut).forEach(function (point) {
      var isKnown = left.concat(found).some(function (other) {
        return other.owner === point.owner && other.key === point.key;
      });
      if (!isKnown) found.push(point);
    });
  });
  if (pointcuts && !found.length) throw new Error("`" + pointcuts + "` leaves no function to check");
  return found;
}
