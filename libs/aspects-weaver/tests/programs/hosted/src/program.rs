//! Does what each line of its input says.

mod arithmetic;

fn take(value: i32) -> i32 {
    value
}

fn hang() {
    loop {
        std::thread::park();
    }
}

fn grow() {}

fn main() {
    for line in std::io::stdin().lines().map(Result::unwrap) {
        match line.split_once(' ').map_or((&*line, 0), |(word, number)| (word, number.parse().unwrap())) {
            ("take", value) => _ = take(value),
            ("flood", count) => (0..count).for_each(|_| _ = take(0)),
            ("hang", count) => (0..count).for_each(|_| _ = std::thread::spawn(hang)),
            ("grow", _) => grow(),
            ("divide", by) => _ = arithmetic::divide(by),
            ("exit", _) => std::process::exit(0),
            _ => std::process::abort(),
        }
    }
}
