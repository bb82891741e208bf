//! The sound sensor.

use crate::world;

pub struct Sound {
    pub bearing: u32,
}

#[derive(Default)]
pub struct Sensor {
    loudest: u32,
}

impl Sensor {
    pub fn listen(&mut self) -> Option<Sound> {
        let scene = world::now();
        self.receive(scene.decibels, scene.bearing)
    }

    fn receive(&mut self, decibels: u32, bearing: u32) -> Option<Sound> {
        self.loudest = self.loudest.max(decibels);
        Some(Sound { bearing })
    }
}
