//! A ticket machine with a test bench inside. Its keypad is standard input: key names, such as `down ok back`.

#[cfg(feature = "bench")]
mod bench;
mod machine;

use std::sync::{Arc, Mutex};

fn main() -> std::io::Result<()> {
    let machine = Arc::new(Mutex::new(machine::Machine::default()));
    #[cfg(feature = "bench")]
    let mut tell_bench = bench::start(machine.clone())?;
    for line in std::io::stdin().lines() {
        for key in line?.split_whitespace() {
            #[cfg(feature = "bench")]
            tell_bench(key);
            let mut machine = machine.lock().expect("no other thread panics");
            machine.press(key);
            println!("{}", machine.display());
        }
    }
    // As a real one would, it stays on when nobody is at the keypad.
    loop {
        std::thread::park();
    }
}
