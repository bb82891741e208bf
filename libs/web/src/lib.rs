//! All the JavaScript that runs on devices. It is ES5 and has no build step, for the sake of old TV browsers.

mod runtime;

pub use runtime::TEST_RUNTIME;
