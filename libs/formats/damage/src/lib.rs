//! Seeded fuzzing: a parser is given damaged copies of a valid input, and must not panic.
//!
//! `RELAYLAB_FUZZ_ROUNDS` sets how many. With `--nocapture`, each parser's slowest is printed.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::{Duration, Instant};

const SIGNS: [&str; 16] = ["\n", "\r", "\0", "(", ")", "[", "{", "}", "\"", "'", "<", "&", "\\", "-", "!", "%"];
const WORDS: [&str; 11] =
    ["é", "😀", "\u{feff}", "\x1b[", "${", "not ", "0", "-1", "1e999", "18446744073709551615", "18446744073709551616"];

fn rounds() -> u64 {
    let given = std::env::var("RELAYLAB_FUZZ_ROUNDS");
    given.map_or(100, |rounds| rounds.parse().expect("RELAYLAB_FUZZ_ROUNDS is a number"))
}

fn damage(valid: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let (mut bytes, awkward) = (valid.to_vec(), [&SIGNS[..], &WORDS].concat());
    for _ in 0..random.usize(1..4) {
        let (at, from) = (random.usize(..=bytes.len()), random.usize(..valid.len()));
        let own = &valid[from..valid.len().min(from + random.usize(1..40))];
        let awkward = awkward[random.usize(..awkward.len())].as_bytes();
        let (removed, added) = match random.u8(..16) {
            0 => (usize::MAX, Vec::new()),
            // Deep nesting and long chains.
            1 => (0, awkward.repeat(20_000)),
            2 => (0, own.repeat(2000)),
            3 => (1, vec![random.u8(..)]),
            4..8 => (own.len(), Vec::new()),
            8..12 => (random.usize(..4), awkward.to_vec()),
            _ => (random.usize(..8), own.to_vec()),
        };
        bytes.splice(at..bytes.len().min(at.saturating_add(removed)), added);
    }
    bytes
}

/// `accepts` must take the valid input, and refuse some of the damaged ones.
#[track_caller]
pub fn fuzz(name: &str, valid: impl AsRef<[u8]>, accepts: impl Fn(&[u8]) -> bool) {
    let (mut refused, mut slowest) = (0, (Duration::ZERO, 0));
    for seed in 0..rounds() {
        let (damaged, began) = (damage(valid.as_ref(), &mut fastrand::Rng::with_seed(seed)), Instant::now());
        let outcome = catch_unwind(AssertUnwindSafe(|| accepts(&damaged)));
        refused += u64::from(!outcome.unwrap_or_else(|_| panic!("{name} panics with seed {seed}")));
        slowest = slowest.max((began.elapsed(), seed));
    }
    println!("{name}: {refused} refused; seed {} was the slowest, with {} ms", slowest.1, slowest.0.as_millis());
    assert!(accepts(valid.as_ref()), "{name}: the valid input is refused");
    assert!(refused > 0, "{name}: no damaged input is refused");
}

#[track_caller]
pub fn fuzz_text(name: &str, valid: &str, accepts: impl Fn(&str) -> bool) {
    fuzz(name, valid, |bytes| accepts(&String::from_utf8_lossy(bytes)));
}

/// Damages the file in place, and leaves it as it was.
#[track_caller]
pub fn fuzz_file(path: &Path, accepts: impl Fn() -> bool) {
    fuzz(&path.display().to_string(), std::fs::read(path).expect("the file can be read"), |bytes| {
        std::fs::write(path, bytes).expect("the file can be written");
        accepts()
    });
}
