//! Holds a device's reports against what the test expects.

use relaylab_protocol::{OtaOffer, OtaProtocol, Status};

use crate::offer::{Offer, Progress};

const CLAIMS_OF_SUCCESS: [&str; 2] = ["900", "success"];
/// MIDP's codes for a wrong size, a manifest that differs from the JAD, and an invalid JAR.
const FAULTS_OF_THE_JAR: [&str; 3] = ["904", "905", "907"];

/// Why a test does not pass.
pub(crate) struct Setback {
    pub status: Status,
    pub message: String,
}

impl Setback {
    pub fn new(status: Status, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }
}

/// `None` while it is undecided. A client may need only parts of a file, but only `verify` can show that it did.
pub(crate) fn judge(
    offer: &Offer,
    progress: &Progress,
    is_verified: bool,
    is_first: bool,
) -> Option<Result<(), Setback>> {
    if let Err(message) = compare(offer.protocol, &offer.spec, &progress.reports)? {
        return Some(Err(Setback::new(Status::Failed, message)));
    }
    let claim = progress.reports.iter().find(|report| CLAIMS_OF_SUCCESS.contains(&report.as_str()));
    Some(match (claim, unmet_fault(offer, progress)) {
        (Some(claim), _) if progress.sent == 0 => {
            Err(Setback::new(Status::Failed, format!("the device reported {claim}, and never downloaded the file")))
        }
        (Some(claim), _) if !is_verified && (!progress.is_delivered || progress.bytes_sent < offer.size) => Err(
            Setback::new(Status::Failed, format!("the device reported {claim}, and downloaded only part of the file")),
        ),
        (_, Some(fault)) => {
            let message =
                format!("the device reported as expected, but never met the fault `{fault}`, so that proves nothing");
            Err(Setback::new(Status::Error, message))
        }
        _ if is_blind_refusal(offer, progress, is_first) => {
            let message = "the device reported a failure, but never asked for the file, so that proves nothing";
            Err(Setback::new(Status::Error, message))
        }
        _ => Ok(()),
    })
}

/// Whether an update failed although nothing that the device has seen of it gave it cause.
fn is_blind_refusal(Offer { spec, .. }: &Offer, progress: &Progress, is_first: bool) -> bool {
    // A version may be too old, but only a device that has taken an earlier offer has shown that it takes any.
    let is_cause = |attribute: &String| attribute != "name" && (attribute != "version" || !is_first);
    let has_cause = spec.faults.cancel.is_some() || progress.errors > 0 || spec.attributes.keys().any(is_cause);
    let needs_the_file =
        |report: &String| (report == "failure" && !has_cause) || FAULTS_OF_THE_JAR.contains(&&**report);
    progress.downloads == 0 && progress.reports.last().is_some_and(needs_the_file)
}

fn compare(
    protocol: OtaProtocol,
    OtaOffer { expect, sequence, .. }: &OtaOffer,
    reports: &[String],
) -> Option<Result<(), String>> {
    let is_final = |report: &&String| protocol.final_reports().contains(&report.as_str());
    if sequence.is_empty() {
        let report = reports.iter().find(is_final)?;
        let wrong = format!("the device reported {report}, and {} was expected", expect.join(" or "));
        return Some(if expect.contains(report) { Ok(()) } else { Err(wrong) });
    }
    let mut due = &sequence[..];
    for report in reports {
        match due {
            [last] if last == report => return Some(Ok(())),
            [next, rest @ ..] if next == report => due = rest,
            _ if is_final(&report) => {
                return Some(Err(format!(
                    "the device reported {}, and {} was expected",
                    reports.join(", "),
                    sequence.join(", ")
                )));
            }
            _ => {}
        }
    }
    None
}

/// A device that fails for a reason of its own must not pass for one that has caught the test's fault.
fn unmet_fault(offer: &Offer, progress: &Progress) -> Option<&'static str> {
    let faults = &offer.spec.faults;
    let is_short_of = |position: &Option<relaylab_protocol::Position>| {
        position.as_ref().and_then(|position| position.within(offer.size)).is_some_and(|at| progress.sent < at)
    };
    let is_not_downloaded = progress.downloads == 0;
    let unmet = [
        ("corrupt_at", faults.corrupt_at.is_some() && !progress.got_the_corrupt_byte),
        ("cut_at", is_short_of(&faults.cut_at)),
        ("stall_at", is_short_of(&faults.stall_at)),
        ("truncate_at", faults.truncate_at.is_some() && is_not_downloaded),
        ("wrong_hash", faults.wrong_hash && is_not_downloaded),
        ("wrong_type", faults.wrong_type && is_not_downloaded),
        ("cancel", faults.cancel.is_some() && !progress.was_told_of_cancel),
        ("error", faults.error.is_some() && progress.errors == 0),
    ];
    unmet.into_iter().find_map(|(fault, is_unmet)| is_unmet.then_some(fault))
}
