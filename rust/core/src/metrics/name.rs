//! The names of metrics and tie rules.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Result, bail, choose};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Hit,
    Mrr,
    Recall,
    RecallCapped,
    Precision,
    Map,
    MapCapped,
    Ndcg,
    RecallPooled,
}

const KINDS: [(&str, Kind); 11] = [
    ("hit", Kind::Hit),
    ("hr", Kind::Hit),
    ("hit_rate", Kind::Hit),
    ("mrr", Kind::Mrr),
    ("recall", Kind::Recall),
    ("recall_capped", Kind::RecallCapped),
    ("recall_pooled", Kind::RecallPooled),
    ("precision", Kind::Precision),
    ("map", Kind::Map),
    ("map_capped", Kind::MapCapped),
    ("ndcg", Kind::Ndcg),
];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Metric {
    /// As the user wrote it, in lower case.
    pub name: String,
    pub kind: Kind,
    pub cutoff: Option<u32>,
}

impl Metric {
    /// Whether it is a mean in which some cases count more, even if they have no weights.
    pub(super) fn is_pooled(&self) -> bool {
        self.kind == Kind::RecallPooled
    }

    /// Whether only a case's best target matters.
    pub(super) fn needs_only_best(&self) -> bool {
        matches!(self.kind, Kind::Hit | Kind::Mrr)
    }
}

impl FromStr for Metric {
    type Err = Error;

    fn from_str(given: &str) -> Result<Self> {
        let lower = given.to_ascii_lowercase();
        let (base, cutoff) = match lower.split_once('@') {
            Some((base, cutoff)) => (base.trim(), Some(cutoff.trim())),
            None => (lower.trim(), None),
        };
        if base == "p" {
            let k = cutoff.unwrap_or("20");
            bail!(
                "{given:?} is ambiguous: SR-GNN-style papers mean the hit rate by it, others \
                 precision. Write hit@{k} or precision@{k}"
            );
        }
        let Some(&(_, kind)) = KINDS.iter().find(|(name, _)| *name == base) else {
            let names = KINDS.map(|(name, _)| name).join(", ");
            bail!("{given:?} is not a metric; write name@k, such as hit@20, with one of: {names}");
        };
        let cutoff = match cutoff.map(str::parse::<u32>) {
            Some(Ok(k @ 1..)) => Some(k),
            Some(_) => {
                bail!("the cutoff of {given:?} must be a whole number from 1 to {}", u32::MAX)
            }
            None if matches!(
                kind,
                Kind::Precision | Kind::RecallCapped | Kind::RecallPooled | Kind::MapCapped
            ) =>
            {
                bail!("{base} needs a cutoff, such as {base}@20")
            }
            None => None,
        };
        let name = cutoff.map_or_else(|| base.into(), |k| format!("{base}@{k}"));
        Ok(Self { name, kind, cutoff })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ties {
    Expected,
    Optimistic,
    Pessimistic,
    First,
}

impl FromStr for Ties {
    type Err = Error;

    fn from_str(given: &str) -> Result<Self> {
        let rules = [
            ("expected", Self::Expected),
            ("optimistic", Self::Optimistic),
            ("pessimistic", Self::Pessimistic),
            ("first", Self::First),
        ];
        choose("ties", given, &rules)
    }
}

impl Display for Ties {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&format!("{self:?}").to_ascii_lowercase())
    }
}
