//! Shapes of modules and functions that weaving must not disturb. Größe: ünïcödé moves byte offsets.
#![deny(warnings)]

/// A file whose modules are in its folder.
pub mod flat;
mod nested;
#[path = "data/elsewhere.rs"]
mod moved;
#[cfg(any())]
mod missing;

macro_rules! items {
    ($($item:item)*) => { $($item)* };
}
items! { mod in_macro; }

macro_rules! bail {
    () => {
        return Err("bailed".into())
    };
}

struct Stack<T>(Vec<T>);

impl<T: Clone> Stack<T> {
    const fn new() -> Self {
        Self(Vec::new())
    }

    fn top(&mut self) -> Option<&mut T> {
        self.0.last_mut()
    }

    fn with(mut self, item: T) -> Self {
        self.0.push(item);
        self
    }

    async fn items(&mut self) -> &mut [T] {
        &mut self.0
    }

    fn cloned(&self) -> Result<impl Iterator<Item = T>, Box<dyn std::error::Error>> {
        "1".parse::<u8>()?;
        Ok(self.0.iter().cloned())
    }
}

trait Describe {
    fn describe(&self) -> Box<dyn std::fmt::Display + '_> {
        Box::new(1)
    }
}

impl Describe for u8 {}

fn bails((left, right): (u8, u8)) -> Result<
    u8, // A comment.
    String,
> {
    #![allow(unused_parens)]
    if (left > right) {
        bail!()
    }
    fn r#loop() {}
    r#loop();
    Ok(right) // Another.
}

unsafe fn raw(pointer: *const u8) -> u8 {
    unsafe { *pointer }
}

fn temporaries() -> usize {String::from(" é ").trim().len()}

#[track_caller]
fn line() -> u32 {
    std::panic::Location::caller().line()
}

fn main() {
    let mut stack = Stack::new().with(1);
    *stack.top().unwrap() += 1;
    drop(stack.items());
    println!("{:?}", stack.cloned().unwrap().collect::<Vec<_>>());
    println!("{} {:?} {:?}", 1u8.describe(), bails((1, 2)), bails((2, 1)));
    println!("{} {} {} {}", unsafe { raw(&3) }, temporaries(), line(), line!());
    println!("{} {} {}", flat::inline::deep::text().trim(), nested::leaf::name(), moved::NAME);
    println!("{}", in_macro::name());
}
