//! What the robot does about a sound.

use crate::camera::{Camera, Picture};
use crate::sensor::{Sensor, Sound};
use crate::wheels::Wheels;

#[derive(Debug, Default)]
enum Mode {
    #[default]
    Off,
    Booting,
    Listening,
    Turning,
    Shooting,
}

#[derive(Default)]
pub struct Robot {
    mode: Mode,
    sensor: Sensor,
    wheels: Wheels,
    camera: Camera,
}

impl Robot {
    pub fn boot(&mut self) {
        self.enter(Mode::Booting);
        self.wheels.heading = 0;
        self.enter(Mode::Listening);
    }

    pub fn patrol(&mut self) -> Option<Picture> {
        let sound = self.sensor.listen()?;
        self.sound_direction(&sound);
        let picture = self.photograph();
        self.enter(Mode::Listening);
        picture
    }

    fn sound_direction(&mut self, sound: &Sound) {
        self.enter(Mode::Turning);
        self.wheels.turn_to(sound.bearing);
    }

    fn photograph(&mut self) -> Option<Picture> {
        self.enter(Mode::Shooting);
        self.camera.focus();
        self.camera.expose();
        Some(self.camera.store(self.wheels.heading))
    }

    fn enter(&mut self, mode: Mode) {
        self.mode = mode;
    }
}
