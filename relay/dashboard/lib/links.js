// The addresses of views.

/** @param {Params} params */
export function queryString(params) {
  const given = Object.entries(params).filter(([, value]) => value);
  return given.length ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : "";
}

/**
 * A template tag that makes each value one segment of a path.
 * @param {TemplateStringsArray} fixed @param {(string | number)[]} values
 */
export const path = (fixed, ...values) => String.raw(fixed, ...values.map(encodeURIComponent));

/** @param {string} run @param {Params} params */
export const runLink = (run, params = {}) => path`#/runs/${run}` + queryString(params);

/** @param {string} run @param {string} name @param {string} [device] */
export const testLink = (run, name, device) => path`#/runs/${run}/test` + queryString({ name, device });

/** @param {string} name @param {Params} params */
export const deviceLink = (name, params = {}) => path`#/devices/${name}` + queryString(params);

/** @param {string} name @param {string} version */
export const packLink = (name, version) => path`#/packs/${name}/${version}`;

/** @param {Params} params */
export const compareLink = (params) => `#/compare${queryString(params)}`;

/** @param {Params} params */
export const violationsLink = (params) => `#/violations${queryString(params)}`;

/** Takes a link's token out of the address, and so out of the tab's history. */
export function takeToken() {
  const [view, search] = location.hash.split(/\?(.*)/);
  const { token, ...others } = Object.fromEntries(new URLSearchParams(search));
  if (token !== undefined) history.replaceState(null, "", view + queryString(others));
  return token;
}
