//! Gives each column its role. Names, declared types and the user's choices go in; no value does.
//!
//! Where only values could show that a reading is wrong, the layout holds the error to raise then.

mod arrays;
mod context;
mod pairing;
mod questions;
mod rankings;
mod roles;
mod targets;
#[cfg(test)]
mod tests;
mod vectors;

use ranktally_core::Result;

pub use arrays::matrix_array;
pub use pairing::{Pairing, key_names, pair_keys};
pub use rankings::{OrderColumn, RankingLayout, Shape};
pub use roles::{ArrayShape, Described, KeyColumn, RoleResolver};
pub use targets::{GradeQuestion, TargetIds, TargetLayout};
pub use vectors::{item_id_column, take_vectors};

use crate::options::{InputName, Options};

#[derive(Clone, Copy)]
pub enum TargetsIn<'a> {
    Predictions,
    Table(&'a Described<'a>),
    /// The caller has them, in the order of the rows.
    Memory,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    pub rankings: RankingLayout,
    /// If they are joined, their keys are in the order of the rankings' keys.
    pub targets: Option<TargetLayout>,
    pub pairing: Pairing,
}

impl Layout {
    pub fn of(
        predictions: &Described<'_>,
        targets: TargetsIn<'_>,
        options: &Options,
    ) -> Result<Self> {
        let is_inline = matches!(targets, TargetsIn::Predictions);
        let mut ours = RoleResolver::new(predictions, InputName::Predictions, is_inline, options)?;
        let mut rankings = match predictions.arrays {
            _ if predictions.holds_queries => vectors::queries(&mut ours)?,
            [] => RankingLayout::of(&mut ours)?,
            shapes => arrays::rankings(&mut ours, shapes, options.kind)?,
        };
        let (targets, pairing) = match targets {
            TargetsIn::Memory => (None, Pairing::ByRow),
            TargetsIn::Predictions => {
                (Some(TargetLayout::inline(&ours, &rankings)?), Pairing::Inline)
            }
            TargetsIn::Table(table) => {
                let theirs = RoleResolver::new(table, InputName::Targets, false, options)?;
                let mut targets = TargetLayout::of(&theirs)?;
                let pairing = pairing::pair(&ours, &mut rankings, &theirs, &mut targets)?;
                (Some(targets), pairing)
            }
        };
        if rankings.is_long() && pairing == Pairing::ByRow {
            return Err(ours.error(
                "a row for each item needs targets with keys, such as a table or a dict; they \
                 cannot be paired by row",
            ));
        }
        if !rankings.is_long() && pairing == Pairing::ByKey {
            // A key with two lists is an error anyway.
            rankings.constants.clear();
        }
        Ok(Self { rankings, targets, pairing })
    }
}
