/* exported formatDuration */

/** As the relay writes durations: `1m 30s`.
 * @param {number} ms */
function formatDuration(ms) {
  var amounts = [ms / 3600000, (ms / 60000) % 60, (ms / 1000) % 60, ms % 1000];
  var parts = ["h", "m", "s", "ms"].map(function (unit, index) {
    return amounts[index] >= 1 ? Math.floor(amounts[index]) + unit : "";
  });
  return parts.filter(Boolean).join(" ");
}
