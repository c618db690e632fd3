//! The one vocabulary of tables, arrays and logs: roles, their usual names, and null words.

use ranktally_core::ids::excerpt;
use ranktally_core::{Result, bail};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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
    Distance,
    Target,
    Gain,
    /// A usual name is not enough for this role in a table: the user must name the column.
    Exclude,
    Time,
    /// A coarse time, for each value of which a key may have another ranking.
    Period,
    /// A part of a key, for each value of which it may have another ranking.
    Turn,
    /// A model or an experiment, whose figures are not to be mixed with another's.
    Run,
    RowNumber,
    /// These have no usual names.
    Weight,
    TargetKey,
    Unused,
}

/// Names for predictions that, beside a column of items, are as usual for a score.
const PREDICTED: [&str; 4] = ["prediction", "pred", "predicted", "ypred"];
/// Names that say "list" without a plural.
const LISTS: [&str; 5] = ["ranking", "rankedlist", "topk", "reclist", "recommended"];

#[rustfmt::skip]
const USUAL: &[(Role, &[&str])] = &[
    (Role::Session, &["session", "sess", "sid", "sessionkey"]),
    (Role::User, &["user", "customer", "visitor", "uid"]),
    (Role::Query, &["query", "qid"]),
    (Role::Key, &["key", "case", "id"]),
    (Role::Position, &["position", "pos", "step"]),
    (Role::Predictions, &PREDICTED),
    (Role::Predictions, &LISTS),
    (Role::Predictions, &[
        "predicteditem", "preditem", "recommendation", "rec", "recommendeditem", "recitem",
        "rankeditem", "topitem", "topkitem",
    ]),
    (Role::Item, &[
        "item", "article", "doc", "docno", "document", "corpus", "product", "movie", "sku",
        "candidate", "iid", "aid",
    ]),
    (Role::Rank, &["rank"]),
    (Role::Score, &["score", "predictionscore", "predictedscore", "prob", "probability", "logit"]),
    (Role::Distance, &["distance", "dist"]),
    (Role::Target, &[
        "target", "targetitem", "label", "groundtruth", "truth", "gold", "nextitem", "trueitem",
        "actual", "ytrue", "relevantitem",
    ]),
    (Role::Gain, &["relevance", "rel", "relevant", "gain", "grade"]),
    (Role::Exclude, &["exclude"]),
    (Role::Time, &[
        "time", "timestamp", "ts", "datetime", "eventtime", "eventtimestamp", "unixtime",
        "createdat", "updatedat",
    ]),
    (Role::Period, &[
        "date", "eventdate", "tdat", "day", "dt", "ds", "week", "month", "year", "hour",
    ]),
    (Role::Turn, &["turn", "round", "request", "impression"]),
    (Role::Run, &[
        "model", "modelname", "modelversion", "algorithm", "algo", "method", "recommender",
        "system", "run", "runname", "experiment", "variant", "arm", "version", "seed", "fold",
        "split", "epoch", "checkpoint",
    ]),
];

/// The words for roles in `columns`, in messages and in a description of the inputs.
const WORDS: [(&str, Role); 14] = [
    ("key", Role::Key),
    ("position", Role::Position),
    ("predictions", Role::Predictions),
    ("item", Role::Item),
    ("rank", Role::Rank),
    ("score", Role::Score),
    ("distance", Role::Distance),
    ("target", Role::Target),
    ("gain", Role::Gain),
    ("exclude", Role::Exclude),
    ("weight", Role::Weight),
    ("run", Role::Run),
    ("target_key", Role::TargetKey),
    ("unused", Role::Unused),
];

/// Without letter case, spaces, punctuation, or the type that RecBole writes after a name.
pub fn normalized(name: &str) -> String {
    let letters = without_type(name).chars().filter(|letter| letter.is_alphanumeric());
    letters.flat_map(char::to_lowercase).collect()
}

fn without_type(name: &str) -> &str {
    let types = [":token", ":token_seq", ":float", ":float_seq"];
    types.iter().find_map(|kind| name.strip_suffix(kind)).unwrap_or(name)
}

/// A name that the vocabulary has.
#[derive(Clone, Copy, Debug)]
pub struct UsualName {
    pub role: Role,
    stem: &'static str,
    /// Whether the name says that a cell holds several values.
    pub is_plural: bool,
}

impl UsualName {
    /// Each name is also known with `s`, `id`, `ids` or `idx` after it.
    pub fn of(name: &str) -> Option<Self> {
        let plain = normalized(name);
        if matches!(plain.as_str(), "" | "index" | "unnamed0" | "indexlevel0" | "rownumber") {
            return Some(Self { role: Role::RowNumber, stem: "", is_plural: false });
        }
        // These are amounts, such as the hours that a game was played.
        if matches!(plain.as_str(), "times" | "hours" | "days" | "weeks" | "months" | "years") {
            return None;
        }
        let mut stems =
            USUAL.iter().flat_map(|(role, stems)| stems.iter().map(|stem| (*role, *stem)));
        stems.find_map(|(role, stem)| {
            let ending = plain.strip_prefix(stem)?;
            let is_plural =
                matches!(ending, "s" | "ids") || LISTS.contains(&stem) || name.ends_with("_seq");
            matches!(ending, "" | "s" | "id" | "ids" | "idx").then_some(Self {
                role,
                stem,
                is_plural,
            })
        })
    }

    /// The role that a name for predictions has when it stands beside a column of items.
    pub fn beside_item(self) -> Option<Role> {
        match self.stem {
            "ranking" => Some(Role::Rank),
            stem if PREDICTED.contains(&stem) => Some(Role::Score),
            _ => None,
        }
    }

    pub fn is_label(self) -> bool {
        self.stem == "label"
    }
}

impl Role {
    pub fn of(name: &str) -> Option<Self> {
        UsualName::of(name).map(|usual| usual.role)
    }

    /// From the word that the user gave in `columns`.
    pub fn parse(word: &str) -> Result<Self> {
        let plain = normalized(word);
        if matches!(plain.as_str(), "list" | "lists" | "items") {
            return Ok(Self::Predictions);
        }
        let listed = WORDS.iter().find(|(own, _)| normalized(own) == plain).map(|(_, role)| *role);
        match listed.or(Self::of(word).filter(|&role| role <= Self::Time)) {
            Some(role) => Ok(role),
            None => {
                let words = WORDS.map(|(word, _)| word).join(", ");
                bail!("{word:?} is not the role of a column; use one of: {words}")
            }
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Time | Self::Period => "time",
            _ if self.is_key() => "key",
            _ => WORDS.iter().find(|(_, role)| *role == self).map_or("unused", |(word, _)| word),
        }
    }

    pub fn is_key(self) -> bool {
        self <= Self::Position
    }

    pub fn is_time(self) -> bool {
        matches!(self, Self::Time | Self::Period)
    }

    /// Whether a line with a name for this role is likely to be a header.
    pub fn marks_a_header(self) -> bool {
        self <= Self::Gain
    }
}

pub fn stem_and_number(name: &str) -> Option<(String, usize)> {
    let name = normalized(name);
    let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    Some((stem.into(), name[stem.len()..].parse().ok()?))
}

/// The stem and the number of a wide layout's column, such as `rec_3`.
pub fn numbered(name: &str) -> Option<(String, usize)> {
    stem_and_number(name).filter(|(stem, _)| {
        matches!(stem.as_str(), "" | "top" | "rank")
            || matches!(Role::of(stem), Some(Role::Predictions | Role::Item))
    })
}

/// How much a line looks like a header. Ids such as `item7` and the names within printed records
/// count for nothing, so that a row of data does not outdo it.
pub fn header_score(names: &[String], named: &[String]) -> usize {
    let mut roles = Vec::new();
    let mut places = Vec::new();
    let mut named_count = 0;
    for name in names {
        if name.len() >= 100 || without_type(name).contains([':', '[', '{', '=']) {
            continue;
        }
        if !name.contains(char::is_alphabetic) {
            continue;
        }
        if named.iter().any(|own| normalized(own) == normalized(name)) {
            named_count += 1;
        } else {
            roles.extend(Role::of(name).filter(|role| role.marks_a_header()));
            places.extend(numbered(name).map(|(_, place)| place));
        }
    }
    roles.sort();
    roles.dedup();
    places.sort_unstable();
    roles.len() + named_count + usize::from(matches!(places[..], [0, 1, ..] | [1, 2, ..]))
}

/// The words that pandas, R, Spark and databases write for a missing value.
#[rustfmt::skip]
pub fn is_null(text: &[u8]) -> bool {
    matches!(
        text,
        b"" | b"nan" | b"NaN" | b"NAN" | b"None" | b"null" | b"NULL" | b"NA" | b"N/A" | b"n/a"
            | b"#N/A" | b"<NA>" | b"\\N"
    )
}

/// Names as a message shows them.
pub fn listed(names: &[impl AsRef<str>]) -> String {
    let quoted = |name: &str| format!("'{}'", excerpt(name.as_bytes()));
    let shown: Vec<_> = names.iter().take(20).map(|name| quoted(name.as_ref())).collect();
    format!("{}{}", shown.join(", "), if names.len() > 20 { ", ..." } else { "" })
}
