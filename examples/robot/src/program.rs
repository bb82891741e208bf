mod camera;
mod robot;
mod sensor;
mod wheels;
mod world;

use crate::robot::Robot;

fn main() {
    let mut robot = Robot::default();
    robot.boot();
    for scene in world::SCENES {
        println!("{} dB from {} degrees, {} bytes free", scene.decibels, scene.bearing, scene.free_bytes);
        world::play(scene, || match robot.patrol() {
            Some(picture) => println!("  picture {} at {} degrees", picture.number, picture.bearing),
            None => println!("  no picture"),
        });
    }
}
