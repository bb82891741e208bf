//! What woven code calls to keep a function's meaning while checks go around its parts.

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

/// Where [`keep`] puts a closure. As a trait it hides from the compiler that the two types are related.
pub trait Keeps<T> {
    fn keep(&mut self, value: T) -> &T;
}

impl<T> Keeps<T> for Option<T> {
    #[inline(always)]
    fn keep(&mut self, value: T) -> &T {
        self.insert(value)
    }
}

/// Lends a closure out as a `&dyn Fn(..)`, from which the compiler learns its signature, and leaves it in `slot`.
#[inline(always)]
pub fn keep<T>(slot: &mut impl Keeps<T>, closure: T) -> &T {
    slot.keep(closure)
}
