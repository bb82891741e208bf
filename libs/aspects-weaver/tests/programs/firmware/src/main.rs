#![no_std]
#![no_main]

include!(env!("WOVEN_PROGRAM"));
