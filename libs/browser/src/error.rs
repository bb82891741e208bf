//! What can go wrong with a browser.

use std::io;
use std::time::Duration;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("found no Chromium or Chrome on the PATH; install one, or set RELAYLAB_BROWSER to its program")]
    NotInstalled,
    #[error("RELAYLAB_BROWSER is `{0}`, which is not a program; set it to a Chromium or Chrome, or unset it")]
    NotAProgram(String),
    #[error("cannot start the browser `{program}`: {source}")]
    Start { program: String, source: io::Error },
    #[error("the browser `{program}` did not come up ({cause}); its last output was:\n{output}")]
    NeverAnswered { program: String, cause: Box<Error>, output: String },
    #[error("the browser ended before it answered {method}")]
    Ended { method: String },
    #[error("waited {within:?} in vain for {what}")]
    TimedOut { what: String, within: Duration },
    #[error("the browser refused {method}: {message}")]
    Refused { method: String, message: String },
    #[error("the browser cannot load {url}: {reason}")]
    Load { url: String, reason: String },
    #[error("cannot reach the debug port {address}: {cause}; check that the app runs in debug mode")]
    NoDebugPort { address: String, cause: String },
    #[error("the page's script threw {0}")]
    Threw(String),
    #[error("`{0}` is not a key; use one character, or a name such as Enter, Tab, Escape or ArrowDown")]
    UnknownKey(String),
}
