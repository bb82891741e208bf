//! All the JavaScript that runs on devices. It is ES5 and has no build step, for the sake of old TV browsers.

mod assets;
mod runtime;

pub use assets::{ASSET_PATHS, ASSETS, Asset, FRAME_SCRIPT, IN_PAGE_SCRIPT, probe_script};
pub use runtime::TEST_RUNTIME;
