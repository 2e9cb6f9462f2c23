//! Adds up only some of a piece's stacks.

use flamekeep_profile::view::{FunctionName, MatchingSum, View};
use flamekeep_profile::{Amount, Quality};

use super::costs::CostReader;
use super::walk::PieceViewer;
use crate::store::{Depth, Need, Piece, Result};

#[derive(Clone, Debug)]
pub enum StackFilter {
    /// The stacks that pass through a function.
    Function(FunctionName),
    /// Those that begin with these names, spelt as in folded text.
    Prefix(Vec<String>),
}

impl StackFilter {
    pub(super) fn need(&self) -> Need {
        match self {
            Self::Function(_) => Need::Functions,
            Self::Prefix(_) => Need::Stacks(Depth::Outline),
        }
    }
}

pub(super) enum FilteredSums {
    Function(FunctionName, CostReader),
    Prefix(Box<PieceViewer>),
}

impl FilteredSums {
    pub fn new(filter: StackFilter) -> Self {
        match filter {
            StackFilter::Function(function) => Self::Function(function, CostReader::default()),
            StackFilter::Prefix(focus) => {
                Self::Prefix(Box::new(PieceViewer::new(View { focus, ..View::default() })))
            }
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
            Self::Prefix(viewer) => {
                let mut all = MatchingSum::new(|_| true);
                viewer.walk(piece, Depth::Outline, &mut all).map(|()| all.sum)
            }
        }
    }
}
