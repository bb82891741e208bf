//! The test runtime that both agents share.

/// Defines the global `Relaylab`, whose `install(global, host)` adds `test`, `assert`, `console` and timers.
/// `js/host.d.ts` describes the host.
pub const TEST_RUNTIME: &str = concat!(
    "var Relaylab = {};\n",
    include_str!("../js/inspect.js"),
    include_str!("../js/assert.js"),
    include_str!("../js/promise.js"),
    include_str!("../js/timers.js"),
    include_str!("../js/bench.js"),
    include_str!("../js/calls.js"),
    include_str!("../js/partners.js"),
    include_str!("../js/suite.js"),
);
