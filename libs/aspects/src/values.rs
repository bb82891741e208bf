//! Values as reports show them.
//!
//! `(&&Value(&x)).shown()` takes the first of three methods that fits the type of `x`: an integer, anything with
//! `Debug`, or `?`.

use core::fmt;

/// An integer without `core`'s padding, radixes and tables, which take a kilobyte of flash.
#[derive(Clone, Copy)]
pub struct Decimal {
    is_negative: bool,
    magnitude: u32,
}

impl Decimal {
    pub(crate) fn of(magnitude: u32) -> Self {
        Self { is_negative: false, magnitude }
    }

    #[inline(never)]
    pub(crate) fn write(self, out: &mut dyn FnMut(&str)) {
        if self.is_negative {
            out("-");
        }
        let mut unit = 1_000_000_000;
        while unit > 0 {
            if self.magnitude >= unit || unit == 1 {
                let digit = (self.magnitude / unit % 10) as usize;
                out("0123456789".get(digit..digit + 1).unwrap_or_default());
            }
            unit /= 10;
        }
    }
}

impl fmt::Debug for Decimal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut outcome = Ok(());
        self.write(&mut |piece| outcome = out.write_str(piece));
        outcome
    }
}

pub trait Integer: Copy {
    type Shown: fmt::Debug;

    fn shown(self) -> Self::Shown;
}

macro_rules! integers {
    ($($integer:ty),+ => $shown:ty: |$value:ident| $show:expr) => {$(
        impl Integer for $integer {
            type Shown = $shown;

            #[inline(always)]
            #[allow(clippy::useless_conversion, reason = "the narrower integers need it")]
            fn shown(self) -> $shown {
                (|$value: Self| $show)(self)
            }
        }
    )+};
}

integers!(u8, u16, u32 => Decimal: |value| Decimal::of(value.into()));
integers!(i8, i16, i32 => Decimal: |value| Decimal { is_negative: value < 0, magnitude: value.unsigned_abs().into() });
// So that an integer whose type is still to be inferred fits, whatever it turns out to be.
integers!(u64, i64, u128, i128, usize, isize => Self: |value| value);

pub struct Value<'a, T: ?Sized>(pub &'a T);

pub trait AsInteger<T: Integer> {
    fn shown(&self) -> T::Shown;
}

impl<T: Integer> AsInteger<T> for &Value<'_, T> {
    #[inline(always)]
    fn shown(&self) -> T::Shown {
        Integer::shown(*self.0)
    }
}

pub trait WithDebug<'a, T: ?Sized> {
    fn shown(&self) -> &'a T;
}

impl<'a, T: fmt::Debug + ?Sized> WithDebug<'a, T> for &&Value<'a, T> {
    #[inline(always)]
    fn shown(&self) -> &'a T {
        self.0
    }
}

pub trait WithoutDebug {
    fn shown(&self) -> Unknown {
        Unknown
    }
}

impl<T: ?Sized> WithoutDebug for Value<'_, T> {}

pub struct Unknown;

impl fmt::Debug for Unknown {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("?")
    }
}

#[test]
fn integers_read_as_core_writes_them() {
    use std::format;
    for value in [0, 7, -7, 10, 1_000_000_000, i32::MIN, i32::MAX] {
        assert_eq!(format!("{:?}", Integer::shown(value)), format!("{value}"));
    }
    assert_eq!(format!("{:?}", Decimal::of(u32::MAX)), "4294967295");
}
