//! The drive.

use std::thread;
use std::time::Duration;

use crate::world;

#[derive(Default)]
pub struct Wheels {
    pub heading: u32,
}

impl Wheels {
    pub fn turn_to(&mut self, bearing: u32) {
        thread::sleep(Duration::from_millis(world::now().turn_ms));
        self.heading = bearing % 360;
    }
}
