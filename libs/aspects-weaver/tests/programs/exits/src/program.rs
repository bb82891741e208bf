//! The ways out of a function, and out of a check.

mod shapes;

use std::task::{Context, Poll, Waker};

use shapes::Guard;

fn poll<T>(future: impl Future<Output = T> + Send) -> Option<T> {
    match std::pin::pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => Some(output),
        Poll::Pending => None,
    }
}

fn in_pre(items: &[u8]) {
    let _ = items;
}

fn in_post(items: &[u8]) {
    let _ = items;
}

fn in_old(items: &[u8]) {
    let _ = items;
}

fn in_show(items: &[u8]) {
    let _ = items;
}

fn in_state(items: &[u8]) {
    let _ = items;
}

fn in_body(items: &[u8]) -> u8 {
    items[0]
}

async fn in_future(items: &[u8]) -> u8 {
    items[0]
}

async fn endless() {
    std::future::pending().await
}

fn begin() {}

#[allow(dead_code)]
fn finish() {}

fn main() {
    Guard("self").pick(Guard("other"), false);
    shapes::branches(Guard("a"), Guard("_"), (Guard("b"), Guard("c")), Guard("e"), false);
    shapes::field(Guard("a"), (Guard("b"), Guard("c")), Guard("d"), false);
    shapes::reading(Guard("first"), Guard("a"), Guard("b"), false);
    poll(shapes::later(Guard("a"), Guard("_"), Guard("b"), false));
    print!("{}", shapes::hidden());
    println!("{} {:?} {}", shapes::square()(4), shapes::skip(1)(&[1, 2]), poll(shapes::counter("a")).unwrap().1("bc"));

    let calls: [fn(&[u8]); 7] =
        [in_pre, in_post, in_old, in_show, in_state, |items| _ = in_body(items), |items| _ = poll(in_future(items))];
    for call in calls {
        call(&[1]);
        let _ = std::panic::catch_unwind(|| call(&[]));
    }
    poll(endless());
    begin();
}
