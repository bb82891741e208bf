//! Tests that are images for a microcontroller.

use relaylab_protocol::{Action, Firmware};
use toml::Spanned;

use super::{Resolver, span};
use crate::schema::TestToml;

impl Resolver<'_> {
    /// One action for each image; those of a glob come with the file's part of the unit's name.
    pub(super) fn firmware_actions(
        &mut self,
        test: &TestToml,
        images: &Spanned<String>,
    ) -> Vec<(Option<String>, Action)> {
        let format = test.format.as_ref().map(|format| *format.get_ref()).unwrap_or_default();
        if !format.marks_its_end() {
            let place = span(&test.format).unwrap_or(images.span());
            self.complain(place, r#"`firmware` needs format = "unity", "ztest", "tap" or "gtest""#);
        }
        let matched = self.expand(images).into_iter();
        let action = |file: usize| Action::Firmware(Firmware { image: self.files[file].name.clone(), format });
        matched.map(|file| (self.suffix(images, file), action(file))).collect()
    }
}
