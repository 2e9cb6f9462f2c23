//! Which services make up the fleet, and what each costs.

use flamekeep_profile::{ProfileType, Unit};

use super::FleetSelection;
use crate::clock::TimeRange;
use crate::query::lives::MOST_BUCKETS;
use crate::query::measured::{UPLOADED_LABEL, UPLOADS_SERVICE};
use crate::query::rate::Meter;
use crate::query::{Engine, Measured, Selection, Sources};
use crate::store::{BatchLimit, Coverage, FINEST_STEP, Result, Totals};

/// The services that are read at once should take no more than one in this many bytes of the queries' memory.
const MEMORY_SHARE: usize = 8;

/// About what a series takes while it is read: a sparkline, and its windows of the last minutes.
const SERIES_BYTES: usize = 16 << 10;

/// What a series of snapshots takes besides, for each of its buckets.
const SNAPSHOT_BUCKET_BYTES: usize = 256;

/// One for each service that has the type. Those that give it another unit than the first does are
/// left out, since units are never summed.
#[derive(Default)]
pub struct Selections {
    pub each: Vec<Selection>,
    unit: Option<Unit>,
    warnings: Vec<String>,
}

/// The services that have data in a range, costliest first.
pub struct FleetTotals<Each = Member> {
    pub profile_type: ProfileType,
    pub cost_unit: String,
    pub range: Coverage,
    pub seconds: i64,
    pub members: Vec<Each>,
    pub warnings: Vec<String>,
    cost: f64,
}

pub struct Member {
    pub measured: Measured,
    pub cost: f64,
    pub(super) totals: Totals,
    pub(super) sources: Sources,
}

impl<Each> FleetTotals<Each> {
    pub fn cost(&self) -> f64 {
        self.cost
    }
}

impl Engine {
    pub async fn fleet_selections(&self, fleet: &FleetSelection) -> Result<Selections> {
        let FleetSelection { services, type_name, matchers, range } = fleet.clone();
        let mut found = Selections::default();
        for service in self.store.services(&services, range).await? {
            let Some(known) = service.types.iter().find(|known| known.name == type_name) else { continue };
            if known.unit == *found.unit.get_or_insert(known.unit) {
                let (type_name, mut matchers) = (type_name.clone(), matchers.clone());
                if service.name == UPLOADS_SERVICE {
                    // Files that were dropped on the page are no work of the fleet's.
                    matchers = matchers.and_equal(UPLOADED_LABEL, "");
                }
                found.each.push(Selection { service: service.name, type_name, matchers, range, spans: None });
            } else {
                found
                    .warnings
                    .push(format!("{:?} is left out: it has this type in {}", service.name, known.unit));
            }
        }
        Ok(found)
    }

    pub(in crate::query) async fn fleet_totals(&self, fleet: &FleetSelection) -> Result<FleetTotals> {
        self.map_fleet(fleet, |member, _| std::future::ready(Ok(member))).await
    }

    /// Keeps what `then` makes of each member and the fleet's range. Its scans of totals are shared too.
    pub(super) async fn map_fleet<Each, Then>(
        &self,
        fleet: &FleetSelection,
        then: impl Fn(Member, Coverage) -> Then,
    ) -> Result<FleetTotals<Each>>
    where
        Then: Future<Output = Result<Each>>,
    {
        let Selections { each: selections, unit, mut warnings } = self.fleet_selections(fleet).await?;
        let nothing = self.store.select("", None, &fleet.matchers, fleet.range).await?;
        let mut profile_type = nothing.profile_type(&fleet.type_name);
        profile_type.unit = unit.unwrap_or(profile_type.unit);
        // Matchers on an instance label are answered from series, whose buckets may be coarser.
        let range = nothing.coverage(fleet.range, !fleet.matchers.is_empty());
        let seconds = range.range().within(TimeRange { from: 0, to: self.now() }).seconds();

        let buckets = if profile_type.is_snapshot() { (seconds / FINEST_STEP).min(MOST_BUCKETS) } else { 0 };
        let series_bytes = SERIES_BYTES + buckets as usize * SNAPSHOT_BUCKET_BYTES;
        let series = self.memory.reservation().limit() / MEMORY_SHARE / series_bytes;
        let limit = BatchLimit { range: range.range(), series };
        let names = Vec::from_iter(selections.iter().map(|selection| selection.service.clone()));
        let then = &then;
        let query = |index: usize| {
            let selection = Selection { range: range.range(), ..selections[index].clone() };
            async move {
                let Some(member) = self.member(&selection).await? else { return Ok(None) };
                let warning = member.sources.warning().map(|it| format!("{}: {it}", selection.service));
                let cost = member.cost;
                Ok(Some((cost, warning, then(member, range).await?)))
            }
        };
        let found = self.store.query_each(&names, limit, query).await?;

        let mut found = Vec::from_iter(found.into_iter().flatten());
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        warnings.extend(found.iter_mut().filter_map(|(_, warning, _)| warning.take()));
        Ok(FleetTotals {
            cost_unit: Meter::new(profile_type.clone(), []).unit(),
            profile_type,
            seconds,
            range,
            cost: found.iter().fold(0.0, |sum, (cost, ..)| sum + cost),
            members: found.into_iter().map(|(.., member)| member).collect(),
            warnings,
        })
    }

    /// `None` if it has no data in the range.
    async fn member(&self, selection: &Selection) -> Result<Option<Member>> {
        let measured = self.measure(selection, &[]).await?;
        let totals = if measured.profile_type.is_snapshot() {
            self.started_totals(&measured).await?
        } else {
            measured.reaching.clone()
        };
        let sources = Sources::new(&measured.selected, &totals.series, measured.coverage.range());
        let cost = measured.rate.as_ref().map_or(0.0, |rate| rate.value);
        Ok(totals.seen.is_some().then_some(Member { cost, measured, totals, sources }))
    }
}
