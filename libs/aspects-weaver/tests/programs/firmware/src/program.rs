//! Firmware with all four kinds of check. It formats nothing itself, so all of `core::fmt` counts as the runtime's.

mod board;

use core::hint::black_box;

fn boot() {
    board::write(b"booted\n");
}

fn receive(decibels: u32) -> Option<u32> {
    Some(decibels)
}

fn turn(decibels: u32) {
    board::spend(if decibels == 115 { 1_300_000 } else { 600_000 });
}

fn focus() {}

fn store() {
    board::write(b"picture\n");
}

fn photograph() {
    focus();
    store();
}

fn main() {
    boot();
    for (decibels, free) in black_box([(88, 32440), (97, 14586), (115, 28046), (43, 0), (139, 0)]) {
        board::set_free_memory(free);
        if let Some(decibels) = receive(decibels) {
            turn(decibels);
            photograph();
        }
        crate::woven::poll();
    }
    boot();
    crate::woven::poll();
}
