use std::sync::atomic::Ordering::Relaxed;

use relaylab_aspects::Violation;

use crate::{FREE, MICROS};

pub fn micros() -> u64 {
    MICROS.load(Relaxed)
}

pub fn free() -> usize {
    FREE.load(Relaxed)
}

pub fn collect_garbage() {
    FREE.fetch_add(5, Relaxed);
    crate::spend(1);
}

pub fn alarm(violation: &Violation) {
    println!("alarm: {}", violation.aspect);
}

pub fn handle(violation: &Violation) {
    println!("handler: {} {}", violation.check, violation.values);
}

pub fn write(piece: &[u8]) {
    print!("{}", String::from_utf8_lossy(piece));
}
