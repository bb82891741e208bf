// Counts the frames that the page fails to draw while a benchmark runs.
/* exported countDroppedFrames */
/* global now */

/** Rounding makes this right for a 50 Hz screen too, as long as it drops few. */
var FRAME_MS = 1000 / 60;
// Without `performance.now`, a frame's time could not be set against the clock.
var onNextFrame = window.performance && "now" in performance && "requestAnimationFrame" in window && requestAnimationFrame.bind(window);

/** Answers with a function that ends the count, and gives it as a result's `load`. */
function countDroppedFrames() {
  var last = now();
  var dropped = 0;
  var isOver = false;

  /** @param {number} time */
  function onFrame(time) {
    if (isOver) return;
    dropped += Math.max(0, Math.round((time - last) / FRAME_MS) - 1);
    last = Math.max(last, time);
    if (onNextFrame) onNextFrame(onFrame);
  }

  onFrame(last);
  return function () {
    onFrame(now());
    isOver = true;
    return onNextFrame ? { dropped_frames: dropped } : undefined;
  };
}
