//! Chromium in the place of a TV.

use relaylab_browser::{Browser, Options, Page};

use crate::{Lab, until};

impl Lab {
    /// Answers with the browser, its page at `home`, and the address of its debug port.
    pub fn debugged_browser(&self, home: &str) -> (Browser, Page, String) {
        let arguments = ["--remote-debugging-port=0", "--autoplay-policy=no-user-gesture-required"];
        let (profile, arguments) = (Some(self.path("profile")), arguments.map(String::from).into());
        let browser = Browser::launch(&Options { profile, arguments, is_shown: false }).unwrap();
        let page = browser.open(home).unwrap();
        let port = || Some(self.read("profile/DevToolsActivePort").split_once('\n')?.0.to_owned());
        (browser, page, format!("127.0.0.1:{}", until("the debug port", port)))
    }
}
