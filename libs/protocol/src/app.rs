//! Units that drive an app: scenarios and explorations.

use serde::{Deserialize, Serialize};

use crate::words;

words! {
    #[derive(Default)]
    DriverKind {
        /// A browser that the agent starts.
        #[default]
        Chromium = "chromium",
        /// A TV's debug port.
        DevTools = "devtools",
        /// The browser that has the unit's role.
        InPage = "in-page",
        Android = "android",
        /// The bench inside the app.
        InProcess = "in-process",
    }
}

impl DriverKind {
    pub fn is_for_the_web(self) -> bool {
        matches!(self, Self::Chromium | Self::DevTools | Self::InPage)
    }
}

/// An app, and the way to it. `${NAME}` in its texts stands for a property.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct AppTarget {
    pub driver: DriverKind,
    /// A URL or a page of the pack; an Android package; or the command that starts an app with a bench.
    pub app: Option<String>,
    /// A debug port, an adb serial, or the folder of a running app's bench.
    pub address: Option<String>,
    /// The app includes the in-page driver's script itself, so the relay does not serve it.
    pub is_direct: bool,
}

impl AppTarget {
    /// The topic of the in-page driver's mail.
    pub const TOPIC: &str = "page";

    /// Unless `app` is a URL: its path, and its query and fragment.
    pub fn page(app: &str) -> Option<(&str, &str)> {
        let (path, rest) = app.split_at(app.find(['?', '#']).unwrap_or(app.len()));
        (!path.contains("://")).then_some((path, rest))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ScenarioUnit {
    pub file: String,
    pub target: AppTarget,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct Exploration {
    pub target: AppTarget,
    /// Such as `arrows,ok`.
    pub keys: Option<String>,
    pub start: Option<String>,
    pub avoid: Vec<String>,
    pub iterations: Option<u32>,
    pub views: Option<u32>,
    /// A file of the pack.
    pub init_script: Option<String>,
    pub focus: Option<String>,
    pub focus_hook: Option<String>,
    pub screen_hook: Option<String>,
    pub remote: Option<String>,
}

impl Exploration {
    /// Under [`crate::Profile::executes`]: the device build drives Android apps, but has no explorer.
    pub const ON_ANDROID: &str = "android-explore";
}
