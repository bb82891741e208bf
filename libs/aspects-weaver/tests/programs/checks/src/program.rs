//! Every check and reaction, on a clock and a memory that the program sets.

use std::future::poll_fn;
use std::num::ParseIntError;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};

static MICROS: AtomicU64 = AtomicU64::new(0);
static FREE: AtomicUsize = AtomicUsize::new(100);

fn spend(millis: u64) {
    MICROS.fetch_add(millis * 1000, Relaxed);
}

struct Account {
    balance: u32,
}

impl Account {
    fn withdraw(&mut self, amount: u32) -> Result<u32, &'static str> {
        if amount == 13 {
            return Ok(amount);
        }
        self.balance -= amount;
        Ok(amount)
    }
}

fn parse(text: &str) -> Result<u32, ParseIntError> {
    Ok(text.parse::<u32>()? + 1)
}

async fn fetch(text: &str) -> Result<u32, Box<dyn std::error::Error + Send + Sync>> {
    nap(0).await;
    Ok(text.parse()?)
}

struct Thing(u8);

fn inspect(thing: &Thing, text: &str) -> usize {
    usize::from(thing.0) + text.len()
}

fn work(millis: u64) {
    spend(millis)
}

async fn nap(millis: u64) {
    let mut has_napped = false;
    poll_fn(|_| if std::mem::replace(&mut has_napped, true) { Poll::Ready(()) } else { Poll::Pending }).await;
    spend(millis);
}

async fn hang() {
    std::future::pending().await
}

fn open() {}

fn shut(millis: u64) -> Option<()> {
    spend(millis);
    Some(())
}

fn shoot(before: u64, inside: u64, after: u64, path: &str) -> Option<()> {
    spend(before);
    open();
    spend(inside);
    match path {
        "return" => return None,
        "question" => None?,
        "panic" => std::panic::resume_unwind(Box::new(())),
        "branch" => {}
        _ => shut(1)?,
    }
    spend(after);
    Some(())
}

async fn burst(inside: [u64; 3]) {
    for millis in inside {
        spend(500);
        open();
        nap(0).await;
        spend(millis);
        if millis % 2 == 1 {
            continue;
        }
        shut(0);
    }
}

fn big_job() -> bool {
    true
}

async fn big_task() -> bool {
    true
}

fn power() {}
fn calibrate() {}
fn listen() {
    println!("listening");
}

fn boot(steps: &[fn()]) {
    steps.iter().for_each(|step| step());
}

#[derive(Debug)]
enum Door {
    Shut,
    Open(#[allow(dead_code)] u8),
    Jammed,
}

impl Door {
    fn set(&mut self, to: Self) {
        *self = to;
    }
}

#[allow(dead_code)]
fn unused() {}

/// Between polls, 1 ms passes and `freed` bytes come free.
fn run<T>(future: impl Future<Output = T> + Send, freed: usize) -> T {
    let mut future = std::pin::pin!(future);
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return output;
        }
        spend(1);
        FREE.fetch_add(freed, Relaxed);
    }
}

fn step<T: std::fmt::Debug>(name: &str, action: impl FnOnce() -> T) {
    println!("# {name}");
    println!("= {:?}", action());
    crate::woven::poll();
}

fn with_free<T>(bytes: usize, action: impl FnOnce() -> T) -> T {
    FREE.store(bytes, Relaxed);
    (action(), FREE.store(100, Relaxed)).0
}

fn main() {
    let mut account = Account { balance: 50 };
    step("start", || ());
    step("conditions hold", || account.withdraw(10));
    step("pre-condition refuses", || (account.withdraw(41), account.balance));
    step("post-condition sees an early return", || account.withdraw(13));
    step("post-condition sees ? and replaces the result", || ["7", "x", "200"].map(parse));
    step("async post-condition", || ["7", "x"].map(|text| run(fetch(text), 0).ok()));
    step("values without Debug, and with line breaks", || inspect(&Thing(1), "x\ny"));
    step("time limit", || (work(10), work(11), run(nap(9), 0), run(nap(20), 0)));
    step("watchdog", || {
        let mut call = Box::pin(hang());
        let _ = call.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        for millis in [9, 50, 50] {
            println!("after {millis} ms more");
            spend(millis);
            crate::woven::poll();
        }
    });
    step("outside the region", || ["shut", "branch"].map(|path| shoot(500, 9, 500, path)));
    for (path, inside) in [("shut", 10), ("return", 12), ("question", 13), ("branch", 14), ("panic", 15)] {
        step(&format!("region by {path}"), || std::panic::catch_unwind(|| shoot(500, inside, 500, path)).ok());
    }
    step("region in a loop", || run(burst([1, 21, 2]), 0));
    step("memory stops a region", || [50, 49].map(|free| with_free(free, || shoot(0, 0, 0, "shut"))));
    step("waiting for memory", || [40, 0].map(|free| with_free(free, big_job)));
    step("awaiting memory", || [40, 0].map(|free| with_free(free, || run(big_task(), 5))));
    step("calls in order", || boot(&[power, calibrate, listen, listen]));
    step("a call is left out", || boot(&[power, listen]));
    step("states", || {
        let mut door = Door::Shut;
        [Door::Shut, Door::Open(1), Door::Open(2), Door::Shut, Door::Jammed, Door::Shut].map(|to| door.set(to)).len()
    });
    step("a flood", || (0..1000).filter(|_| parse("500") == Ok(0)).count());
}
