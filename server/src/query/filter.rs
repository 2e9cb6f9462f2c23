//! Adds up only some of a piece's stacks.

use flamekeep_profile::view::{FunctionName, MatchingSum, View};
use flamekeep_profile::{Amount, Quality};

use super::costs::CostReader;
use super::walk::{PieceViewer, depth_for};
use crate::store::{Need, Piece, Result};

#[derive(Clone, Debug)]
pub enum StackFilter {
    /// The stacks that pass through a function.
    Function(FunctionName),
    /// Those that a view keeps. It reads stacks, where stored figures answer for a function.
    View(View),
}

impl StackFilter {
    pub(super) fn need(&self) -> Need {
        match self {
            Self::Function(_) => Need::Functions,
            Self::View(view) => Need::Stacks(depth_for(view)),
        }
    }
}

pub(super) enum FilteredSums {
    Function(FunctionName, CostReader),
    View(Box<PieceViewer>),
}

impl FilteredSums {
    pub fn new(filter: StackFilter) -> Self {
        match filter {
            StackFilter::Function(function) => Self::Function(function, CostReader::default()),
            StackFilter::View(view) => Self::View(Box::new(PieceViewer::new(view))),
        }
    }

    /// Notes in `quality` what the piece's own totals do not say.
    pub fn amount(&mut self, piece: &Piece<'_>, quality: &mut Quality) -> Result<Amount> {
        match self {
            Self::Function(function, reader) => {
                let total = reader.matching(piece, |frame| function.matches(frame))?.total;
                quality.thinned_weight += std::mem::take(&mut reader.thinned_weight);
                Ok(total)
            }
            Self::View(viewer) => {
                let (mut all, depth) = (MatchingSum::new(|_| true), viewer.depth());
                viewer.walk(piece, depth, &mut all).map(|()| all.sum)
            }
        }
    }
}
