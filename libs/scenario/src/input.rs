//! What a scenario can do to an app.

use crate::words;

words! {
    /// A key of a remote control or a keypad.
    Key, "key" {
        Up = "up", Down = "down", Left = "left", Right = "right", Ok = "ok", Back = "back",
        Red = "red", Green = "green", Yellow = "yellow", Blue = "blue",
        Play = "play", Pause = "pause", PlayPause = "play-pause", Stop = "stop",
        Rewind = "rewind", Forward = "forward", Menu = "menu", Info = "info",
        Digit0 = "0", Digit1 = "1", Digit2 = "2", Digit3 = "3", Digit4 = "4",
        Digit5 = "5", Digit6 = "6", Digit7 = "7", Digit8 = "8", Digit9 = "9",
        Star = "star", Hash = "hash",
    }
}

impl Key {
    pub const ARROWS: [Self; 4] = [Self::Right, Self::Down, Self::Left, Self::Up];
    pub const NAVIGATION: [Self; 6] = [Self::Right, Self::Down, Self::Left, Self::Up, Self::Ok, Self::Back];

    /// Reads a list such as `arrows,ok,colours`.
    pub fn parse_list(list: &str) -> Result<Vec<Self>, String> {
        let mut keys = Vec::new();
        for word in list.split(',').map(str::trim) {
            let named = match word {
                "arrows" => Self::ARROWS.to_vec(),
                "default" => Self::NAVIGATION.to_vec(),
                "colours" | "colors" => vec![Self::Red, Self::Green, Self::Yellow, Self::Blue],
                "digits" => Self::ALL.iter().copied().filter(|key| key.digit().is_some()).collect(),
                _ => vec![word.parse().map_err(|error| format!("{error}, arrows, default, colours, digits"))?],
            };
            named.into_iter().for_each(|key| keys.extend((!keys.contains(&key)).then_some(key)));
        }
        Ok(keys)
    }

    pub fn is_arrow(self) -> bool {
        Self::ARROWS.contains(&self)
    }

    /// For an arrow, the one that points the other way.
    pub fn opposite(self) -> Option<Self> {
        Self::ARROWS.iter().position(|arrow| *arrow == self).map(|index| Self::ARROWS[(index + 2) % 4])
    }

    pub fn digit(self) -> Option<u32> {
        (Self::Digit0..=Self::Digit9).contains(&self).then(|| self as u32 - Self::Digit0 as u32)
    }
}

words! {
    /// Something that happens to the device.
    PlatformEvent, "platform event" {
        BatteryLow = "battery-low", BatteryOk = "battery-ok",
        NetworkWeak = "network-weak", NetworkLost = "network-lost", NetworkOk = "network-ok",
        Suspend = "suspend", Resume = "resume",
    }
}

words! {
    /// Whose key codes a web app gets.
    #[derive(Default)]
    Remote, "remote" {
        /// The platform's own. A desktop browser has none, so there Back tries each platform's until the app reacts.
        #[default]
        Auto = "auto",
        Tizen = "tizen", Webos = "webos", Hbbtv = "hbbtv", FireTv = "firetv", Keyboard = "keyboard",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input<'a> {
    Key(Key),
    Text(&'a str),
    Simulate(PlatformEvent),
}

#[test]
fn damaged_lists_of_keys() {
    relaylab_damage::fuzz_text("a list of keys", "arrows, OK,digits,play-pause", |list| Key::parse_list(list).is_ok());
}
