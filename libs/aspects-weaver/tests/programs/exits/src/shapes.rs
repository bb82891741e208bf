//! Functions whose meaning a check after the call could change.

pub struct Guard(pub &'static str);

impl Drop for Guard {
    fn drop(&mut self) {
        print!("{} ", self.0);
    }
}

impl Guard {
    pub fn pick(self, _other: Self, keep: bool) -> Option<Self> {
        if keep { Some(self) } else { None }
    }
}

pub fn branches(a: Guard, _: Guard, (b, _c): (Guard, Guard), #[cfg(any())] d: Guard, e: Guard, moves: bool) {
    let _local = Guard("local");
    if moves {
        drop((a, b, e));
    }
}

pub fn field(_a: Guard, pair: (Guard, Guard), _d: Guard, moves: bool) {
    if moves {
        drop(pair.1);
    }
}

pub fn reading(first: Guard, a: Guard, _b: Guard, keep: bool) -> Option<Guard> {
    let _ = &first;
    if keep { Some(a) } else { None }
}

pub async fn later(a: Guard, _: Guard, _b: Guard, keep: bool) -> Option<Guard> {
    let _local = Guard("local");
    if keep { Some(a) } else { None }
}

pub fn square() -> impl Fn(u32) -> u32 {
    |x| x.pow(2)
}

pub fn skip<T>(count: usize) -> impl Fn(&[T]) -> &[T] + Copy {
    return move |items| &items[count..];
}

pub async fn counter(text: &str) -> (u8, impl FnMut(&str) -> usize) {
    let mut total = 0;
    (1, move |more| {
        total += text.len() + more.len();
        total
    })
}

macro_rules! shown {
    () => { impl std::fmt::Display };
}

pub fn hidden() -> shown!() {
    "hidden "
}
