//! The ticket machine itself. It knows nothing of tests.

pub const TICKETS: [(&str, &str); 3] = [("single", "Single"), ("day", "Day pass"), ("week", "Week pass")];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Screen {
    #[default]
    Menu,
    Ticket,
}

#[derive(Debug, Default)]
pub struct Machine {
    pub screen: Screen,
    pub choice: usize,
    pub warns_of_battery: bool,
}

impl Machine {
    pub fn press(&mut self, key: &str) {
        match (key, self.screen) {
            ("ok", _) if self.warns_of_battery => self.warns_of_battery = false,
            _ if self.warns_of_battery => {}
            ("up", Screen::Menu) => self.choice = self.choice.saturating_sub(1),
            ("down", Screen::Menu) => self.choice = (self.choice + 1).min(TICKETS.len() - 1),
            ("ok", Screen::Menu) => self.screen = Screen::Ticket,
            ("back", Screen::Ticket) => self.screen = Screen::Menu,
            _ => {}
        }
    }

    pub fn display(&self) -> String {
        match self.screen {
            _ if self.warns_of_battery => "The battery is low. [OK]".into(),
            Screen::Menu => format!("> {}", TICKETS[self.choice].1),
            Screen::Ticket => format!("Printing: {}", TICKETS[self.choice].1),
        }
    }
}
