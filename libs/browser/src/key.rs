//! Keys, as the browser's input pipeline wants them.

use std::str::FromStr;

use crate::Error;

const NAMED: [(&str, u32, &str); 13] = [
    ("Backspace", 8, ""),
    ("Tab", 9, ""),
    ("Enter", 13, "\r"),
    ("Escape", 27, ""),
    ("PageUp", 33, ""),
    ("PageDown", 34, ""),
    ("End", 35, ""),
    ("Home", 36, ""),
    ("ArrowLeft", 37, ""),
    ("ArrowUp", 38, ""),
    ("ArrowRight", 39, ""),
    ("ArrowDown", 40, ""),
    ("Delete", 46, ""),
];

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Key {
    /// The event's `key`.
    pub name: String,
    /// The event's `keyCode`.
    pub code: u32,
    /// What it types.
    pub text: String,
}

impl Key {
    /// A key that pages know by its `keyCode` alone, as those of a remote control.
    pub fn with_code(code: u32) -> Self {
        Self { name: "Unidentified".into(), code, text: String::new() }
    }
}

impl FromStr for Key {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let (code, text) = match (NAMED.iter().find(|(known, ..)| *known == name), name.parse::<char>()) {
            (Some(&(_, code, text)), _) => (code, text),
            (None, Ok(key)) if key.is_ascii_alphanumeric() || key == ' ' => (key.to_ascii_uppercase().into(), name),
            (None, Ok(_)) => (0, name),
            (None, Err(_)) => return Err(Error::UnknownKey(name.into())),
        };
        Ok(Self { name: name.into(), code, text: text.into() })
    }
}
