//! Files that a run brings to an OTA pack with `--set NAME=FILE`.

use std::path::Path;

use relaylab_protocol::{Action, OtaFile};

use crate::{Diagnostic, Pack, PackFile};

impl Pack {
    /// Adds each file that one of these properties names, and has the offers use it.
    pub fn with_inputs(mut self, properties: &[(String, String)]) -> Result<Self, Diagnostic> {
        let offers = self.manifest.units.iter_mut().flat_map(|unit| match &mut unit.action {
            Action::Ota(test) => &mut test.offers[..],
            _ => &mut [],
        });
        for file in offers.flat_map(|offer| offer.files_mut()) {
            let OtaFile::Input(property) = file else { continue };
            let given = properties.iter().rposition(|(name, _)| name == property);
            let Some(index) = given.filter(|index| !properties[*index].1.is_empty()) else { continue };
            let source = Path::new(&properties[index].1);
            let base_name =
                source.file_name().filter(|_| source.metadata().is_ok_and(|about| about.is_file() && about.len() > 0));
            let base_name = base_name.ok_or_else(|| {
                Diagnostic::about(source, format!("--set {property} needs a file that exists and is not empty"))
            })?;
            // Clients tell an artifact's kind by its name, so that is kept.
            let name = format!("(inputs)/{index}/{}", base_name.to_string_lossy());
            if let Err(place) = self.files.binary_search_by(|file| file.name.cmp(&name)) {
                self.files.insert(place, PackFile { name: name.clone(), source: source.into(), executable: false });
            }
            *file = OtaFile::Bundled(name);
        }
        self.check_for_private_keys()?;
        Ok(self)
    }

    /// A JAD's signature and certificates are served to devices, and tools often put the key in the same file.
    pub(crate) fn check_for_private_keys(&self) -> Result<(), Diagnostic> {
        let offers = self.manifest.units.iter().flat_map(|unit| match &unit.action {
            Action::Ota(test) => &test.offers[..],
            _ => &[],
        });
        for file in offers.flat_map(|offer| offer.signature.iter().chain(&offer.certificates)) {
            let OtaFile::Bundled(name) = file else { continue };
            let Ok(index) = self.files.binary_search_by(|file| file.name.cmp(name)) else { continue };
            let source = &self.files[index].source;
            if crate::Source::read(source).is_ok_and(|pem| pem.text.contains("PRIVATE KEY-----")) {
                return Err(Diagnostic::about(
                    source,
                    "this holds a private key; give only the signature or the certificates",
                ));
            }
        }
        Ok(())
    }
}
