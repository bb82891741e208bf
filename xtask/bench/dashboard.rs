//! The dashboard's pages in Chromium, from a change of address to the frame that shows the data.

use std::time::Duration;

use anyhow::{Context, Result};
use relaylab_browser::{Browser, Options, Page};
use relaylab_e2e::{ADMIN_TOKEN, Lab};

use super::history::lab_with;
use super::timing::medians;
use super::{Row, Settings};

/// Each page's route, and a text that it has only with its data.
pub const PAGES: [(&str, &str); 6] = [
    ("/runs", "failed"),
    ("/devices", "d1"),
    ("/devices/d3", "failed"),
    ("/runs/5", "case-95"),
    ("/runs/5/test?name=tap/case-95&device=d3", "failed"),
    ("/compare?before=4&after=5", "case-95"),
];

const VISIT: &str = "async (route, text) => {
    const frame = () => new Promise(requestAnimationFrame);
    const has = () => document.querySelector('main').textContent.includes(text);
    location.hash = '/prompts';
    while (has()) await frame();
    const began = performance.now();
    location.hash = route;
    while (!has()) await frame();
    await new Promise((painted) => setTimeout(painted));
    return performance.now() - began;
}";

pub struct Dashboard {
    page: Page,
    _browser: Browser,
}

impl Dashboard {
    pub fn open(lab: &Lab) -> Result<Self> {
        let browser = Browser::launch(&Options::default())?;
        let page = browser.open(&lab.url)?;
        page.set_viewport(1200, 900)?;
        page.click("[name=token]")?;
        page.type_text(ADMIN_TOKEN)?;
        page.press("Enter")?;
        page.wait_for("document.body.innerText.includes('Sign out')")?;
        Ok(Self { page, _browser: browser })
    }

    pub fn time(&self, (route, text): (&str, &str)) -> Result<Duration> {
        let millis = self.page.evaluate(&format!("({VISIT})('{route}', '{text}')"))?.as_f64();
        Ok(Duration::from_secs_f64(millis.context("the page gave no time")? / 1e3))
    }
}

pub fn measure(settings: &Settings) -> Result<Vec<Row>> {
    let devices = settings.size(100).max(4);
    let lab = lab_with(devices, 7);
    let dashboard = Dashboard::open(&lab)?;
    let work = |page: &str| format!("{page}, with {devices} devices by 1,000 tests");
    let row = |page: (&str, &str)| {
        Ok(Row::time(&work(&format!("`#{}`", page.0)), medians(settings, [&|| dashboard.time(page)])?[0]))
    };
    let mut rows = PAGES.into_iter().map(row).collect::<Result<Vec<_>>>()?;
    rows.push(Row::time(
        &work("A comparison's first showing"),
        dashboard.time(("/compare?before=6&after=7", "case-93"))?,
    ));
    Ok(rows)
}
