//! The ids that fill a row up, and stand for no item.

use std::borrow::Cow;

use crate::ids::{IGNORE_INDEX, Id, IdSet, Ids, Lists};

/// `-1`, `-100`, a missing value and the empty string always pad; the user can add ids.
#[derive(Clone, Debug, Default)]
pub struct Padding {
    /// `None` if the user has said nothing of padding.
    added: Option<IdSet>,
}

impl Padding {
    pub fn with_ids(ids: Ids<'static>) -> Self {
        Self { added: Some(IdSet::new(ids)) }
    }

    pub fn is_given(&self) -> bool {
        self.added.is_some()
    }

    /// The ids that the user added, if there are any.
    pub fn added(&self) -> Option<&IdSet> {
        self.added.as_ref().filter(|ids| !ids.is_empty())
    }

    /// Whether `id`, which is from `column`, pads.
    #[inline]
    pub fn contains(&self, id: Id<'_>, column: &Ids<'_>) -> bool {
        match id {
            Id::Pad | Id::Text([]) => true,
            // The string "-100" is an id like any other.
            Id::Int(value) if value == IGNORE_INDEX.into() && !column.types.text => true,
            _ => self.added().is_some_and(|ids| ids.contains(id)),
        }
    }

    /// The ids with every kind of padding as [`Id::Pad`]; `None` if they are so already.
    pub fn normalize_ids(&self, ids: &Ids<'_>) -> Option<Ids<'static>> {
        if self.added().is_none() && !ids.may_have_other_padding() {
            return None;
        }
        let mut normalized: Ids<'static> =
            ids.iter().map(|id| if self.contains(id, ids) { Id::Pad } else { id }).collect();
        normalized.types = ids.types;
        Some(normalized)
    }

    pub fn normalize<'a>(&self, lists: &'a Lists<'a>) -> Cow<'a, Lists<'a>> {
        match self.normalize_ids(&lists.ids) {
            Some(ids) => Cow::Owned(Lists { ids, bounds: lists.bounds.clone() }),
            None => Cow::Borrowed(lists),
        }
    }
}
