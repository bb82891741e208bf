//! What woven code calls to keep a function's meaning while checks go around its parts.

/// Runs a function's body, so that its `return` and `?` come back to the checks. As `FnOnce` the body may give up
/// its arguments and hand out what it borrows.
#[inline(always)]
pub fn body<T>(body: impl FnOnce() -> T) -> T {
    body()
}

/// Names the type of an async body, for its `?` and its coercions. It is never called.
pub fn never<T>() -> T {
    unreachable!()
}

/// Puts a region's start before a call. A block would end the lives of the call's temporaries.
#[inline(always)]
pub fn after<T>((): (), call: T) -> T {
    call
}

/// Puts a region's end after a call.
#[inline(always)]
pub fn close<T, Open>(call: T, region: &mut Option<Open>) -> T {
    *region = None;
    call
}

/// Ends a region with the turn of the loop that it is in.
pub struct Turn<'a, Open>(pub &'a mut Option<Open>);

impl<Open> Drop for Turn<'_, Open> {
    #[inline(always)]
    fn drop(&mut self) {
        *self.0 = None;
    }
}
