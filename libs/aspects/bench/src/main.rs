//! Times a call with each kind of check: `cargo run --release -p relaylab-aspects-bench`.

include!(env!("WOVEN_PROGRAM"));
