//! The key codes of each platform's remote control.

use std::collections::BTreeMap;

use relaylab_scenario::{Key, Remote};
use serde::Deserialize;

use super::Stroke;

/// Backspace comes last, as in a text field it also deletes.
const BACKS: [(Remote, &str, u32); 4] = [
    (Remote::Webos, "GoBack", 461),
    (Remote::Tizen, "XF86Back", 10009),
    (Remote::Keyboard, "Escape", 27),
    (Remote::FireTv, "Backspace", 8),
];

/// What a page says about its browser.
#[derive(Default, Deserialize)]
pub(super) struct Platform {
    user_agent: String,
    /// HbbTV's `KeyEvent.VK_*`.
    key_codes: BTreeMap<String, u32>,
}

#[derive(Default)]
pub(super) struct KeyMap {
    remote: Remote,
    key_codes: BTreeMap<String, u32>,
    /// The one that the app has been seen to obey.
    back: Option<Stroke>,
}

impl KeyMap {
    pub fn adopt(&mut self, wanted: Remote, Platform { user_agent, key_codes }: Platform) {
        let signs =
            [("Tizen", Remote::Tizen), ("Web0S", Remote::Webos), ("HbbTV", Remote::Hbbtv), ("AFT", Remote::FireTv)];
        let own = signs.into_iter().find(|(sign, _)| wanted == Remote::Auto && user_agent.contains(sign));
        self.remote = own.map_or(wanted, |(_, remote)| remote);
        self.key_codes = if self.remote == Remote::Hbbtv { key_codes } else { BTreeMap::new() };
    }

    pub fn keep_back(&mut self, stroke: Stroke) {
        self.back = Some(stroke);
    }

    /// Several are to be tried in turn.
    pub fn strokes(&self, key: Key) -> Vec<Stroke> {
        let is_fire_tv = self.remote == Remote::FireTv;
        let (name, constant, code) = match key {
            Key::Back => return self.back.clone().map_or_else(|| self.backs(), |known| vec![known]),
            Key::Left => ("ArrowLeft", "LEFT", 37),
            Key::Up => ("ArrowUp", "UP", 38),
            Key::Right => ("ArrowRight", "RIGHT", 39),
            Key::Down => ("ArrowDown", "DOWN", 40),
            Key::Ok => ("Enter", "ENTER", 13),
            Key::Red => ("ColorF0Red", "RED", 403),
            Key::Green => ("ColorF1Green", "GREEN", 404),
            Key::Yellow => ("ColorF2Yellow", "YELLOW", 405),
            Key::Blue => ("ColorF3Blue", "BLUE", 406),
            Key::Play => ("MediaPlay", "PLAY", 415),
            Key::Pause => ("MediaPause", "PAUSE", 19),
            Key::PlayPause => ("MediaPlayPause", "PLAY_PAUSE", if self.remote == Remote::Tizen { 10252 } else { 179 }),
            Key::Stop => ("MediaStop", "STOP", 413),
            Key::Rewind => ("MediaRewind", "REWIND", if is_fire_tv { 227 } else { 412 }),
            Key::Forward => ("MediaFastForward", "FAST_FWD", if is_fire_tv { 228 } else { 417 }),
            Key::Menu => ("ContextMenu", "MENU", 18),
            Key::Info => ("Info", "INFO", 457),
            Key::Star => return typing("*"),
            Key::Hash => return typing("#"),
            digit => return typing(&digit.to_string()),
        };
        vec![Stroke {
            text: if key == Key::Ok { "\r".into() } else { String::new() },
            ..self.stroke(name, constant, code)
        }]
    }

    fn backs(&self) -> Vec<Stroke> {
        let like = if self.remote == Remote::Hbbtv { Remote::Webos } else { self.remote };
        let fitting = BACKS.into_iter().filter(|(remote, ..)| like == Remote::Auto || like == *remote);
        fitting.map(|(_, name, code)| self.stroke(name, "BACK", code)).collect()
    }

    fn stroke(&self, name: &str, constant: &str, code: u32) -> Stroke {
        let code = self.key_codes.get(&format!("VK_{constant}")).copied().unwrap_or(code);
        Stroke { name: name.into(), ..Stroke::with_code(code) }
    }
}

pub(super) fn typing(text: &str) -> Vec<Stroke> {
    text.chars().filter_map(|character| character.to_string().parse().ok()).collect()
}
