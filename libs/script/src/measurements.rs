//! A test's measurements. Those with the same name and unit are samples of one.

use relaylab_protocol::{Measurement, limits};

#[derive(Default)]
pub(crate) struct Measurements {
    pub all: Vec<Measurement>,
    samples: usize,
}

impl Measurements {
    pub fn add(&mut self, mut new: Measurement) -> Result<(), &'static str> {
        let mut samples = std::mem::take(&mut new.samples);
        samples.extend(samples.is_empty().then_some(new.value));
        let index = match self.all.iter().rposition(|old| old.name == new.name && old.unit == new.unit) {
            Some(index) => index,
            None if self.all.len() == limits::MEASUREMENTS_PER_TEST => {
                return Err("a test can take at most 1000 measurements");
            }
            None => self.all.len(),
        };
        if self.samples + samples.len() > limits::SAMPLES_PER_TEST {
            return Err("a test can take at most 100000 samples");
        }
        self.samples += samples.len();
        match self.all.get_mut(index) {
            Some(old) => old.samples.extend(samples),
            None => self.all.push(Measurement { samples, ..new }),
        }
        Ok(())
    }
}
