#![deny(warnings)]

include!(env!("WOVEN_PROGRAM"));
