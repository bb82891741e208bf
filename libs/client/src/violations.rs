//! Violations of aspects in the field.

use relaylab_protocol::{DeviceViolations, ViolationReport, ViolationsQuery};
use reqwest::Method;

use crate::{Client, Result};

impl Client {
    pub async fn report_violations(&self, report: &ViolationReport) -> Result<()> {
        self.json(self.request(Method::POST, &["agent", "violations"]).json(report)).await
    }

    pub async fn violations(&self, query: &ViolationsQuery) -> Result<Vec<DeviceViolations>> {
        self.json(self.request(Method::GET, &["violations"]).query(query)).await
    }

    /// Answers with the number of sums that were forgotten.
    pub async fn clear_violations(&self, query: &ViolationsQuery) -> Result<u64> {
        self.json(self.request(Method::DELETE, &["violations"]).query(query)).await
    }
}
