//! Panics. A check that one cuts short has not held, and nor has the post-condition of a call that one ends.

use core::pin::Pin;
use core::task::{Context, Poll};
use core::{fmt, mem};

use crate::program::Site;

/// Is a violation if it is dropped before its end. That costs nothing but code for unwinding.
pub struct Attempt {
    site: &'static Site,
    what: &'static str,
}

impl Site {
    /// Goes before an aspect's own code.
    #[inline(always)]
    pub fn attempt(&'static self) -> Attempt {
        Attempt { site: self, what: "check" }
    }
}

impl Attempt {
    #[inline(always)]
    pub fn end(self) {
        mem::forget(self);
    }

    /// The attempt lasts while `values` are worked out.
    #[inline(always)]
    pub fn violate(self, values: fmt::Arguments<'_>) {
        let site = self.site;
        self.end();
        site.violate(values);
    }
}

impl Drop for Attempt {
    #[inline(always)]
    fn drop(&mut self) {
        self.site.violate(format_args!("panicked={}", self.what));
    }
}

/// Runs a function's body, so that its `return` and `?` come back to the checks. As `FnOnce` the body may give up
/// its arguments and hand out what it borrows. `posts` are the sites of its post-conditions.
#[inline(always)]
pub fn body<T, const N: usize>(posts: [&'static Site; N], body: impl FnOnce() -> T) -> T {
    let attempts = posts.map(|site| Attempt { site, what: "call" });
    let result = body();
    mem::forget(attempts);
    result
}

/// The same for each poll of an async body. A future that is dropped has not panicked.
pub struct AsyncBody<F, const N: usize>([&'static Site; N], F);

#[inline(always)]
pub fn async_body<F: Future, const N: usize>(posts: [&'static Site; N], body: F) -> AsyncBody<F, N> {
    AsyncBody(posts, body)
}

impl<F: Future, const N: usize> Future for AsyncBody<F, N> {
    type Output = F::Output;

    #[inline(always)]
    #[allow(unsafe_code)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let posts = self.0;
        // SAFETY: the field is private and never moved, and `Self` has no `Drop` or `Unpin` of its own.
        let future = unsafe { self.map_unchecked_mut(|this| &mut this.1) };
        body(posts, || future.poll(context))
    }
}
