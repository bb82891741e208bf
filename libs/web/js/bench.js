// Times a function: warm-up, calibration against the clock's own step, then raw samples. The relay does the statistics.
Relaylab.sampler = function (global, host, body, options) {
  "use strict";

  var WARM_UP_MS = 50;
  var SHORTEST_SAMPLE_MS = 10;
  /** A sample spans this many steps of the clock, so that a coarse one is wrong by 2% at most. */
  var STEPS_PER_SAMPLE = 50;
  /** A function that is slow gets no more than the fewest samples once this much time is spent. */
  var BUDGET_MS = 5000;
  var FEWEST_SAMPLES = 9;

  return function (/** @type {any} */ t, /** @type {(error?: unknown) => void} */ done) {
    var clock = global.performance && global.performance.now ? global.performance : Date;
    /** @type {number[]} */
    var samples = [];
    var count = 1;
    var spent = 0;
    var isCalibrated = false;

    // The clock's step is the least by which two readings differ.
    var step = Infinity;
    for (var tries = 0; tries < 3; tries++) {
      var before = clock.now();
      var after = before;
      while (after === before) after = clock.now();
      step = Math.min(step, after - before);
    }
    var target = Math.max(SHORTEST_SAMPLE_MS, step * STEPS_PER_SAMPLE);

    /** @param {number} elapsed */
    function record(elapsed) {
      spent += elapsed;
      if (isCalibrated) {
        samples.push(elapsed / count);
      } else if (elapsed < target) {
        count = Math.ceil(count * Math.min(10, (1.2 * target) / Math.max(elapsed, step)));
      } else if (spent >= WARM_UP_MS) {
        // An outlier can make too few calls look long enough, so the count must hold twice.
        isCalibrated = heldAt === count;
        heldAt = count;
      }
      var wanted = options.samples || (spent > BUDGET_MS ? FEWEST_SAMPLES : 25);
      // Between samples the agent gets its turn, to report and to draw.
      if (samples.length < wanted) return global.setTimeout(sample, 0);
      host.measure("time", samples[0], "ms", JSON.stringify({ samples: samples }));
      done();
    }
    var heldAt = 0;

    function sample() {
      var began = clock.now();
      var left = count;
      function go() {
        while (left-- > 0) {
          var returned = body(t);
          if (returned && typeof returned.then === "function") return returned.then(resume, fail);
        }
        record(clock.now() - began);
      }
      function resume() {
        try {
          go();
        } catch (error) {
          fail(error);
        }
      }
      go();
    }

    /** @param {unknown} error */
    function fail(error) {
      done(error || new Error("the function was rejected with " + Relaylab.inspect(error)));
    }

    sample();
  };
};
