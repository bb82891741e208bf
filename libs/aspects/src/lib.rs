//! The runtime of woven aspects: checks that run inside a program, in the lab and in the field.
//!
//! `relaylab-aspects-weaver` writes the calls into this crate; people need only [`Violation`]. Without the `std`
//! feature nothing here allocates, locks or needs an operating system.

#![no_std]

#[cfg(any(test, feature = "std"))]
extern crate std;

mod attempt;
#[cfg(not(feature = "std"))]
mod bare;
#[cfg(feature = "std")]
mod host;
mod memory;
mod order;
mod program;
mod queue;
mod timing;
mod values;
mod weave;

pub use crate::program::Violation;

/// For generated code alone.
#[doc(hidden)]
pub mod woven {
    pub use core::option::Option::{self, None, Some};
    pub use core::sync::atomic::AtomicBool;
    pub use core::{assert, format_args};

    pub use crate::attempt::{async_body, body};
    #[cfg(not(feature = "std"))]
    pub use crate::bare::*;
    #[cfg(feature = "std")]
    pub use crate::host::*;
    pub use crate::order::Order;
    pub use crate::program::{Aspect, Platform, Program, Site, Tally};
    pub use crate::queue::{Cursors, Queue, Slot};
    pub use crate::timing::Watch;
    pub use crate::values::{AsInteger, Value, WithDebug, WithoutDebug};
    pub use crate::weave::*;
}

/// Registers a program before `main` runs: a library has no `main` to weave into.
#[doc(hidden)]
#[cfg(feature = "std")]
#[macro_export]
macro_rules! register {
    ($program:path) => {
        #[used]
        #[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
        #[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
        static REGISTER: extern "C" fn() = {
            extern "C" fn register() {
                $crate::woven::register(&$program);
            }
            register
        };
    };
}

#[doc(hidden)]
#[cfg(not(feature = "std"))]
#[macro_export]
macro_rules! register {
    ($program:path) => {};
}
