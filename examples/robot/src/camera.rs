//! The camera.

pub struct Picture {
    pub number: u32,
    pub bearing: u32,
}

#[derive(Default)]
pub struct Camera {
    frame: Vec<u8>,
    taken: u32,
}

impl Camera {
    pub fn focus(&mut self) {
        self.frame = vec![0; 160 * 120];
    }

    pub fn expose(&mut self) {
        self.frame.fill(0x80);
    }

    pub fn store(&mut self, bearing: u32) -> Picture {
        self.frame = Vec::new();
        self.taken += 1;
        Picture { number: self.taken, bearing }
    }
}
