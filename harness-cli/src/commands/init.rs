//! `harness init`.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use crate::failure::Failure;
use crate::terminal;

const FILES: [(&str, &str); 3] = [
    ("pack.toml", include_str!("../../templates/pack.toml")),
    ("tests/example.js", include_str!("../../templates/tests/example.js")),
    ("tests/example.sh", include_str!("../../templates/tests/example.sh")),
];

#[derive(clap::Args)]
pub struct Init {
    /// The pack's folder, which also gives it its name
    #[arg(default_value = ".")]
    folder: PathBuf,
}

impl Init {
    pub fn run(self) -> Result<(), Failure> {
        if let Some(taken) = FILES.iter().map(|(name, _)| self.folder.join(name)).find(|path| path.exists()) {
            return Err(Failure::Usage(format!("{} exists already; choose another folder", taken.display())));
        }
        fs::create_dir_all(self.folder.join("tests")).map_err(Failure::file("create", &self.folder))?;
        let folder = self.folder.canonicalize().map_err(Failure::file("find", &self.folder))?;
        let folder_name = folder.file_name().unwrap_or_default().to_string_lossy();
        let words: Vec<_> = folder_name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let name = Some(words.join("-")).filter(|name| relaylab_protocol::check_name("", name).is_ok());
        for (file, template) in FILES {
            let (path, text) =
                (self.folder.join(file), template.replace("PACK_NAME", name.as_deref().unwrap_or("pack")));
            fs::File::create_new(&path)
                .and_then(|mut file| file.write_all(text.as_bytes()))
                .map_err(Failure::file("write", &path))?;
        }
        let shown = self.folder.to_string_lossy();
        terminal::say(&format!(
            "Made a pack. Try it with: harness run {}",
            shlex::try_quote(&shown).unwrap_or_default()
        ));
        Ok(())
    }
}
