//! Questions that interactive tests put to a tester.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Bytes, RunId, is_default, words};

words! {
    /// A tester's verdict.
    Judgement {
        Passed = "passed",
        Failed = "failed",
        Skipped = "skipped",
    }
}

/// What a test asks. It stands until it is answered, or its unit reports a result or ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Question {
    /// Tells it from the job's other questions; the answer repeats it.
    pub key: String,
    pub case: Option<String>,
    pub text: Option<String>,
    /// An HTML file of the bundle, with instructions.
    pub page: Option<String>,
    /// An address to open on the device, shown as a QR code.
    #[serde(default, skip_serializing_if = "is_default")]
    pub link: Option<String>,
    /// The test judges by itself, and the tester can only give it up.
    #[serde(default, skip_serializing_if = "is_default")]
    pub only_skip: bool,
}

/// A question that waits for an answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Prompt {
    pub id: u64,
    pub run: RunId,
    pub device: String,
    pub test: String,
    pub text: Option<String>,
    /// Whether `GET /api/v1/prompts/{id}/instructions` has something.
    pub has_instructions: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub link: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub only_skip: bool,
    /// When its unit times out.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub expires: Timestamp,
}

/// A pack's HTML, with its images and style sheets inlined. Show it only in a sandbox that runs no script.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Instructions {
    pub html: String,
    /// The same for a terminal, with each image as its description.
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct NewAnswer {
    /// Random; tells a repeated request from a second answer.
    pub key: Uuid,
    pub verdict: Judgement,
    pub comment: Option<String>,
    /// A JPEG, PNG or WebP of up to 16 MiB, as `{"base64": "..."}`. It becomes an artifact of the unit.
    pub photo: Option<Bytes>,
}

/// The body of the mail with the topic [`crate::Mail::ANSWER`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Answer {
    /// The question's key.
    pub key: String,
    pub verdict: Judgement,
    /// The name of the token that answered.
    pub by: String,
    pub comment: Option<String>,
    /// All of that in words, for the test's result.
    pub message: String,
}
