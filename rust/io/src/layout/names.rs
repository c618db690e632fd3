//! The usual names of columns.

use ranktally_core::{Result, bail};

use crate::read::listed;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Session,
    User,
    Query,
    /// A key that does not say what it is a key of.
    Key,
    Position,
    Predictions,
    Item,
    Rank,
    Score,
    Target,
    Gain,
    /// These two have no usual names, and are read only if the user names them.
    Exclude,
    TargetKey,
}

/// Each name is also known with `s`, `id`, `ids` or `idx` after it.
const USUAL: [(Role, &[&str]); 11] = [
    (Role::Session, &["session", "sess", "sid"]),
    (Role::User, &["user", "customer", "visitor", "uid"]),
    (Role::Query, &["query", "qid"]),
    (Role::Key, &["key", "case", "id"]),
    (Role::Position, &["position", "pos", "step"]),
    (
        Role::Predictions,
        &[
            "prediction",
            "pred",
            "predicted",
            "predicteditem",
            "recommendation",
            "rec",
            "recommended",
            "recommendeditem",
            "ranking",
            "rankeditem",
            "rankedlist",
            "topk",
            "topitem",
            "topkitem",
            "preditem",
            "recitem",
            "reclist",
            "ypred",
        ],
    ),
    (
        Role::Item,
        &["item", "article", "doc", "docno", "document", "product", "movie", "iid", "aid"],
    ),
    (Role::Rank, &["rank"]),
    (Role::Score, &["score", "predictionscore", "predictedscore", "prob", "probability", "logit"]),
    (
        Role::Target,
        &[
            "target",
            "targetitem",
            "label",
            "groundtruth",
            "truth",
            "gold",
            "nextitem",
            "trueitem",
            "actual",
            "ytrue",
            "relevantitem",
        ],
    ),
    (Role::Gain, &["relevance", "rel", "relevant", "gain", "grade"]),
];

/// Without case, spaces or punctuation.
pub fn normalised(name: &str) -> String {
    untyped(name)
        .chars()
        .filter(|letter| letter.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

/// RecBole writes a column's type after its name.
fn untyped(name: &str) -> &str {
    [":token", ":token_seq", ":float", ":float_seq"]
        .iter()
        .find_map(|kind| name.strip_suffix(kind))
        .unwrap_or(name)
}

impl Role {
    pub fn of(name: &str) -> Option<Self> {
        let name = normalised(name);
        let fits =
            |stem: &&str| matches!(name.strip_prefix(stem), Some("" | "s" | "id" | "ids" | "idx"));
        USUAL.iter().find(|(_, stems)| stems.iter().any(fits)).map(|&(role, _)| role)
    }

    /// From the word that the user gave in `columns`.
    pub fn parse(word: &str) -> Result<Self> {
        match normalised(word).as_str() {
            "exclude" => Ok(Self::Exclude),
            "targetkey" => Ok(Self::TargetKey),
            "list" | "lists" | "items" => Ok(Self::Predictions),
            _ => match Self::of(word) {
                Some(role) => Ok(role),
                None => bail!(
                    "{word:?} is not the role of a column; use key, predictions, item, rank, score, \
                     target, gain, exclude or target_key"
                ),
            },
        }
    }

    pub fn word(self) -> String {
        if self <= Self::Position { "key".into() } else { format!("{self:?}").to_lowercase() }
    }
}

/// The stem and the number of a wide layout's column, such as `rec_3`.
pub fn numbered(name: &str) -> Option<(String, usize)> {
    let name = normalised(name);
    let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let known = matches!(stem, "" | "top" | "rank")
        || matches!(Role::of(stem), Some(Role::Predictions | Role::Item));
    Some((stem.into(), name[stem.len()..].parse().ok().filter(|_| known)?))
}

pub fn is_recognised(name: &str) -> bool {
    name.len() < 100
        && (Role::of(name).is_some() || numbered(name).is_some_and(|(stem, _)| !stem.is_empty()))
}

/// How much a line looks like a header. Ids such as `item7` and the names within printed records
/// count for nothing, so that a row of data does not outdo it.
pub fn known_roles(names: &[String], named: &[String]) -> usize {
    let is_named = |name: &&String| {
        named.iter().any(|own| own.parse::<usize>().is_err() && normalised(own) == normalised(name))
    };
    let plain = || {
        names
            .iter()
            .filter(|name| name.len() < 100 && !untyped(name).contains([':', '[', '{', '=']))
    };
    let mut roles: Vec<_> =
        plain().filter(|name| !is_named(name)).filter_map(|name| Role::of(name)).collect();
    roles.sort();
    roles.dedup();
    let mut places: Vec<_> = plain()
        .filter_map(|name| numbered(name))
        .filter(|(stem, _)| !stem.is_empty())
        .map(|(_, place)| place)
        .collect();
    places.sort_unstable();
    roles.len()
        + plain().filter(is_named).count()
        + usize::from(matches!(places[..], [0, 1, ..] | [1, 2, ..]))
}

/// The column that pandas or R adds for row numbers.
pub fn is_row_number(name: &str) -> bool {
    matches!(normalised(name).as_str(), "" | "index" | "unnamed0" | "indexlevel0")
}

/// Which of a record's fields is the id, and which the score or gain.
pub fn pair_order(names: &[impl AsRef<str>]) -> Result<(usize, Option<usize>)> {
    let find = |roles: &[Role]| {
        roles
            .iter()
            .find_map(|&role| names.iter().position(|name| Role::of(name.as_ref()) == Some(role)))
    };
    let score = find(&[Role::Rank, Role::Score, Role::Gain]);
    match (find(&[Role::Item, Role::Target, Role::Key]), score, names.len()) {
        (_, _, 1) => Ok((0, None)),
        (Some(id), _, 2) => Ok((id, Some(1 - id))),
        (None, Some(score), 2) => Ok((1 - score, Some(score))),
        (None, None, 2) => Ok((0, Some(1))),
        (Some(id), score, _) => Ok((id, score)),
        _ => bail!("cannot tell which of the fields {} is the id; call it item", listed(names)),
    }
}
