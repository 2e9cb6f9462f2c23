//! Says which members of the rows that a scan reads count, and for how much.

use flamekeep_profile::{HotAddresses, Rescale, SpanContext};

use super::Selected;
use super::plan::{Plan, Taken};
use super::rows::Row;
use crate::store::codec::pack_addresses;
use crate::store::stacks::Index;
use crate::store::tiers::Tier;
use crate::store::{Cohort, CohortId, PackedAddresses, Result, Series, Totals};

pub(super) struct Selector {
    pub selected: Selected,
    pub plan: Plan,
}

pub(super) struct TakenMember<'a> {
    pub cohort_id: CohortId,
    pub cohort: &'a Cohort,
    pub series: Option<&'a Series>,
    pub span: SpanContext,
    /// As they count, which its stacks have yet to be scaled to.
    pub totals: Totals,
    pub stored_weight: u128,
    pub index: Index,
    pub addresses: PackedAddresses<'a>,
    pub scaled_addresses: Option<Vec<u8>>,
}

impl Selector {
    pub fn take<'a>(
        &'a self,
        row: &Row,
        (mut totals, index, addresses): (Totals, Index, PackedAddresses<'a>),
    ) -> Result<Option<TakenMember<'a>>> {
        let Self { selected, plan } = self;
        let tier = row.place().tier;
        let is_of_type = tier.is_some_and(Tier::is_per_type);
        let cohort_id = match totals.series.first() {
            _ if is_of_type => selected.cohorts.keys().next().copied(),
            Some(series) if tier.is_some_and(Tier::is_per_series) => {
                plan.series_groups.get(&series.group()).copied()
            }
            _ => Some(CohortId(row.owner_id)),
        };
        let Some((&cohort_id, chosen)) = cohort_id.and_then(|id| selected.cohorts.get_key_value(&id)) else {
            return Ok(None);
        };
        let series = match plan.take((cohort_id, chosen), row.bucket, &totals.series) {
            Some(Taken::AsSum) => None,
            Some(Taken::AsSeries(series)) => Some(series),
            None => return Ok(None),
        };
        let kept = selected.left_out.as_ref().map_or(1.0, |left_out| (left_out.kept_share)(&totals));
        if kept == 0.0 {
            return Ok(None);
        }
        let factors = selected.factors.as_ref().zip(series);
        let factor = factors.map_or(1, |(factors, series)| factors.get(&series.id).copied().unwrap_or(0));
        let (cohort, stored_weight) = (&*chosen.cohort, totals.amount.weight);
        let scaled_addresses =
            (kept != 1.0 || factor != 1).then(|| scale(&mut totals, addresses, kept, factor)).transpose()?;
        Ok(Some(TakenMember {
            cohort_id,
            cohort,
            series,
            span: SpanContext::default(),
            totals,
            stored_weight,
            index,
            addresses,
            scaled_addresses,
        }))
    }
}

/// `kept` is the share of a member's time that counts, and `factor` how many snapshots each of its own stands
/// for. Sample counts stay as they are, since they say how sure a weight is. Returns its addresses.
fn scale(totals: &mut Totals, addresses: PackedAddresses<'_>, kept: f64, factor: u128) -> Result<Vec<u8>> {
    let share = |figure: u128| if kept < 1.0 { (figure as f64 * kept).round() as u128 } else { figure };
    let mut rescale = Rescale::new(totals.amount.weight, share(totals.amount.weight).saturating_mul(factor));
    totals.map_weights(|weight| rescale.clone().scale(weight));
    totals.quality.duration_ms = share(totals.quality.duration_ms);
    totals.quality.snapshots = totals.quality.snapshots.saturating_mul(factor);

    let mut hot = HotAddresses::default();
    addresses.add_to(&mut hot, |_| true)?;
    for amount in hot.0.values_mut().flat_map(|amounts| amounts.values_mut()) {
        amount.weight = rescale.scale(amount.weight);
    }
    Ok(pack_addresses(hot.sorted()))
}
