//! What there is to ask about.

use flamekeep_profile::ProfileType;

use super::Engine;
use crate::clock::TimeRange;
use crate::matchers::Matchers;
use crate::store::{Result, Selected, Service, Status};
use crate::tokens::Services;

impl Engine {
    /// By name: those that had data around `range`, to the day.
    pub async fn services(&self, among: &Services, range: TimeRange) -> Result<Vec<Service>> {
        self.store.services(among, range).await
    }

    /// None if there is no such service.
    pub async fn types_of(&self, service: &str) -> Result<Vec<ProfileType>> {
        Ok(self.series(service, None, &Matchers::default(), TimeRange::default()).await?.types().to_vec())
    }

    /// Those of every source, and of every type if `type_name` is `None`.
    pub async fn series(
        &self,
        service: &str,
        type_name: Option<&str>,
        matchers: &Matchers,
        range: TimeRange,
    ) -> Result<Selected> {
        self.store.select(service, type_name, matchers, range).await
    }

    pub async fn status(&self) -> Result<Status> {
        self.store.status().await
    }
}
