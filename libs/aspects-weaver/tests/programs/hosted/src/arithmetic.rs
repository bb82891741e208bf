//! Panics in a woven function.

pub fn divide(by: i32) -> i32 {
    assert!(by != 3, "not three");
    10 / by
}
