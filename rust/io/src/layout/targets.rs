//! Finds the columns that hold the targets, and the keys that tie them to the predictions.

use ranktally_core::ids::{Id, excerpt};
use ranktally_core::{Error, Result};

use super::names::{Role, is_row_number, normalised};
use super::sheet::Sample;
use super::{Named, Shape, Sheet, key_fields};
use crate::cells::{Field, Spelling, Want, is_grouped_by_thousands};
use crate::read::{Table, listed};

#[derive(Clone, Debug)]
pub struct TargetFields {
    pub keys: Vec<Field>,
    pub target: Field,
    pub gain: Option<Field>,
    pub exclude: Option<Field>,
}

type Keys = Vec<(Role, String)>;

/// The targets' table, with those of the user's names that are meant for it.
pub(super) fn sheet_of<'a>(
    table: &'a Table,
    named: &Named,
    spelling: Spelling,
    keyed: bool,
) -> Result<Sheet<'a>> {
    let mut sheet = Sheet { table, named: Named::default(), spelling };
    let (own_key, own_target) =
        (named.get(Role::TargetKey).is_some(), named.get(Role::Target).is_some());
    let by_position = table.is_headerless();
    sheet.named = named.keep(|role, names| match role {
        Role::TargetKey => Some(Role::Key),
        Role::Target | Role::Gain | Role::Exclude => Some(role),
        Role::Item if !own_target && !by_position && names.iter().all(|name| sheet.has(name)) => {
            Some(role)
        }
        _ if role <= Role::Position
            && !own_key
            && table.names().len() > 1
            && names.iter().all(|name| sheet.has(name)) =>
        {
            Some(role)
        }
        _ => None,
    });
    let width = table.names().len();
    if by_position
        && !own_target
        && (width == 1 || width == sheet.keys().len().max(usize::from(keyed)) + 1)
    {
        let mut names: Vec<_> = sheet.keys().into_iter().map(|(_, name)| name).collect();
        names.extend((names.is_empty() && width == 2).then(|| "0".into()));
        let target = table.names().iter().filter(|name| !names.contains(name)).cloned().collect();
        sheet.named = Named::new(vec![("key".into(), names), ("target".into(), target)])?;
    }
    Ok(sheet)
}

impl TargetFields {
    /// For a table of targets that goes with a matrix, row by row.
    pub fn alone(table: &Table, named: &Named, spelling: Spelling) -> Result<Self> {
        Self::of(&sheet_of(table, named, spelling, false)?, None)
    }

    /// A column beside the ids that could say which row is which.
    pub fn possible_key(&self, table: &Table) -> Option<String> {
        let sheet = Sheet { table, named: Named::default(), spelling: Spelling::Auto };
        let strangers = sheet.strangers().into_iter().filter(|name| **name != self.target.name);
        self.keys.iter().map(|field| &field.name).chain(strangers).next().cloned()
    }

    pub(super) fn of(sheet: &Sheet<'_>, predictions: Option<(&Sheet<'_>, &Shape)>) -> Result<Self> {
        let (mut gain, names) = (sheet.one(Role::Gain)?, sheet.table.names());
        let (name, want) = match (sheet.one(Role::Target)?, sheet.all(Role::Item).is_empty()) {
            (Some(target), true) => (target, Want::Set),
            (Some(target), false) => (check_not_flags(sheet, target, true)?, Want::Set),
            (None, false) => {
                let item = sheet.one(Role::Item)?.unwrap_or_default();
                let single = !sheet.sample(&item)?.has_lists() && !normalised(&item).ends_with('s');
                if single && gain.is_none() && sheet.named.get(Role::Gain).is_none() {
                    // As in the judgements of ranx and BEIR.
                    gain = sheet.one(Role::Score)?;
                }
                check_no_rival(sheet, &item, gain.is_some())?;
                (item, if single { Want::Id } else { Want::Set })
            }
            (None, true) => {
                match names.iter().filter(|name| !is_row_number(name)).collect::<Vec<_>>()[..] {
                    [only] if sheet.keys().is_empty() => (only.clone(), Want::Set),
                    _ => return Err(sheet.lacks("the target", "\"target\": \"NAME\"")),
                }
            }
        };
        let keys = key_fields(sheet, &sheet.keys(), false);
        Ok(Self { keys, ..Self::with(sheet, &name, want, gain, predictions)? })
    }

    pub(super) fn inline(sheet: &Sheet<'_>, shape: &Shape) -> Result<Self> {
        let (target, gain) = (sheet.one(Role::Target)?, sheet.one(Role::Gain)?);
        let (name, want) = match (shape, target, &gain) {
            (Shape::Long { item, .. }, None, Some(_)) => (item.name.clone(), Want::Id),
            (Shape::Long { .. }, Some(target), Some(gain))
                if sheet.named.get(Role::Target).is_none() =>
            {
                let question = format!(
                    "the targets could be the ids in '{target}', or the items that '{gain}' marks"
                );
                return Err(sheet.doubt(question, [("gain", None), ("target", None)]));
            }
            (Shape::Long { .. }, Some(target), _) => {
                (check_not_flags(sheet, target, false)?, Want::Set)
            }
            (_, Some(target), _) => (target, Want::Set),
            (Shape::List { list, .. }, None, Some(gain)) if sheet.sample(gain)?.has_lists() => {
                (list.name.clone(), Want::Set)
            }
            (_, None, _) => {
                return Err(sheet.error(format!(
                    "no column is recognised as the target among {}; pass the targets with \
                     targets=FILE, or name their column with columns={{\"target\": \"NAME\"}}",
                    listed(sheet.table.names())
                )));
            }
        };
        Self::with(sheet, &name, want, gain, Some((sheet, shape)))
    }

    fn with(
        sheet: &Sheet<'_>,
        name: &str,
        want: Want,
        gain: Option<String>,
        predictions: Option<(&Sheet<'_>, &Shape)>,
    ) -> Result<Self> {
        let separators = separators(sheet, predictions)?;
        let set = |name: &str| {
            Result::Ok(Field {
                separators: without_number_marks(sheet, name, &separators, predictions)?,
                ..sheet.field(name, Want::Set)
            })
        };
        let gain_field = |name: String| match sheet.sample(&name)?.has_lists() {
            true => sheet.list_field(&name, Want::Numbers),
            false => sheet.number_field(&name),
        };
        let target = if want == Want::Set { set(name)? } else { sheet.field(name, want) };
        check_not_mask(sheet, &target)?;
        Ok(Self {
            keys: Vec::new(),
            target,
            gain: gain.map(gain_field).transpose()?,
            exclude: sheet.one(Role::Exclude)?.map(|name| set(&name)).transpose()?,
        })
    }
}

/// Beside a column of items, `label` or small numbers are as likely to grade them as to be ids.
fn check_not_flags(sheet: &Sheet<'_>, name: String, any_label: bool) -> Result<String> {
    if sheet.named.get(Role::Target).is_some() {
        return Ok(name);
    }
    let (sample, items) = (sheet.sample(&name)?, sheet.all(Role::Item));
    let are_grades =
        || sample.is_grades() && sheet.first_like(&items, |_, items| !items.is_grades()).is_some();
    if sample.is_flags() || any_label && (normalised(&name) == "label" || are_grades()) {
        return Err(ids_or_grades(sheet, &name));
    }
    Ok(name)
}

fn ids_or_grades(sheet: &Sheet<'_>, name: &str) -> Error {
    let question =
        format!("'{name}' could hold the ids of targets, or mark which items are relevant");
    sheet.doubt(question, [("target", Some(name)), ("gain", Some(name))])
}

/// Rows of zeros and ones, with repeats, grade the items of a list.
fn check_not_mask(sheet: &Sheet<'_>, field: &Field) -> Result<()> {
    let lists = sheet.table.peek(field)?.lists;
    let is_mask = lists.ids.iter().all(|id| matches!(id, Id::Int(0 | 1)))
        && (0..lists.len()).any(|row| lists.bounds.of(row).len() > 2);
    if is_mask && sheet.named.get(Role::Target).is_none() {
        Err(ids_or_grades(sheet, &field.name))
    } else {
        Ok(())
    }
}

/// A column of items is taken for the targets only if no other column says otherwise.
fn check_no_rival(sheet: &Sheet<'_>, item: &str, has_gain: bool) -> Result<()> {
    let strangers = sheet.strangers();
    let is_answer = |name: &str| {
        name == "y" || ["next", "true", "answer"].iter().any(|start| name.starts_with(start))
    };
    if let Some(rival) = strangers.iter().find(|name| is_answer(&normalised(name))) {
        let question = format!("the target could be in '{item}' or in '{rival}'");
        return Err(sheet.doubt(question, [("target", Some(item)), ("target", Some(rival))]));
    }
    let marks_misses = |name: &str, sample: &Sample| {
        sample.is_flags() && !sample.is_grades()
            || sample.has_zero() && (sample.is_flags() || normalised(name) == "rating")
    };
    match sheet
        .first_like(strangers, marks_misses)
        .filter(|_| !has_gain && sheet.named.get(Role::Gain).is_none())
    {
        Some(grade) => Err(sheet.doubt(
            format!("'{grade}' could mark which items are targets"),
            [("gain", Some(grade)), ("gain", None)],
        )),
        None => Ok(()),
    }
}

/// A byte parts the ids in a cell of targets unless the predicted ids have it in them.
fn separators(sheet: &Sheet<'_>, predictions: Option<(&Sheet<'_>, &Shape)>) -> Result<Vec<u8>> {
    let mut separators = b" ,;|".to_vec();
    let mut printed = sheet.table.is_text();
    if let Some((ours, shape)) = predictions {
        let first = &shape.fields()[0];
        printed |= first.want == Want::Ranking
            && !ours.table.is_text()
            && !ours.sample(&first.name)?.is_nested();
        let ids = ours.table.peek(first)?.lists.ids;
        separators.retain(|byte| !ids.has_byte(*byte));
    }
    Ok(if printed { separators } else { Vec::new() })
}

/// `7,0` is a float with a decimal comma, and `1,234` may be one id, if the whole column is so.
fn without_number_marks(
    sheet: &Sheet<'_>,
    name: &str,
    separators: &[u8],
    predictions: Option<(&Sheet<'_>, &Shape)>,
) -> Result<Vec<u8>> {
    let sample = sheet.sample(name)?;
    let mut texts = sample.texts().filter(|text| !crate::cells::is_null(text) && *text != b"-1");
    let Some(first) = texts.clone().next().filter(|_| separators.contains(&b',')) else {
        return Ok(separators.into());
    };
    let is_whole_float = |text: &[u8]| {
        text.strip_suffix(b",0")
            .is_some_and(|whole| matches!(Id::from_text(whole), Id::Int(_)) || whole == b"-1")
    };
    if !sample.has_integers() && texts.clone().all(is_whole_float) {
        return Ok(separators.iter().copied().filter(|&byte| byte != b',').collect());
    }
    if texts.all(|text| is_grouped_by_thousands(text, b',')) {
        let predicted =
            predictions.map(|(ours, shape)| ours.table.peek(&shape.fields()[0])).transpose()?;
        if predicted
            .is_none_or(|column| column.lists.ids.iter().any(|id| matches!(id, Id::Int(1000..))))
        {
            return Err(sheet.error(format!(
                "column '{name}': '{}' could be one id with a thousands separator, or several ids; \
                 write ids as plain digits, and lists in brackets",
                excerpt(first)
            )));
        }
    }
    Ok(separators.into())
}

/// The key columns of each table, in matching order; `None` if they are paired row by row.
pub(super) fn pair_keys(
    ours: &Sheet<'_>,
    theirs: &Sheet<'_>,
    is_long: bool,
) -> Result<Option<(Keys, Keys)>> {
    let (our_keys, their_keys) = (ours.keys(), theirs.keys());
    let names = |keys: &Keys| listed(&keys.iter().map(|(_, name)| name).collect::<Vec<_>>());
    let advice = "name the key with columns={\"key\": \"NAME\"}, and with columns={\"target_key\": \"NAME\"} if the targets call it something else";
    if our_keys.is_empty() || their_keys.is_empty() {
        if theirs.table.is_mapping() {
            return Err(ours.lacks("the key, which a dict of targets needs,", "\"key\": \"NAME\""));
        }
        let (our_others, their_others) = (ours.strangers(), theirs.strangers());
        let doubtful = match (our_keys.is_empty(), their_keys.is_empty()) {
            _ if ours.named.get(Role::Key).is_some_and(<[_]>::is_empty) => None,
            (true, true) => our_others
                .iter()
                .find(|name| theirs.has(name))
                .or(our_others.first())
                .copied()
                .filter(|_| !their_others.is_empty() && theirs.table.names().len() > 1),
            (true, false) => our_others.into_iter().next(),
            _ => their_others.into_iter().next().filter(|_| theirs.table.names().len() > 1),
        };
        return match doubtful {
            Some(name) => Err(ours.error(format!(
                "'{name}' could be a key to join the targets on, or the rows could be paired in order; {advice}; or pair them with columns={{\"key\": None}}"
            ))),
            None => Ok(None),
        };
    }
    let roles = |keys: &Keys| keys.iter().map(|(role, _)| *role).collect::<Vec<_>>();
    let (our_roles, their_roles) = (roles(&our_keys), roles(&their_keys));
    // A query or a plain key may be anything; a session is not a user.
    let is_vague = |role: &Role| matches!(role, Role::Query | Role::Key);
    let agree = |(a, b): (&Role, &Role)| {
        a == b
            || is_vague(a) && (*a == Role::Key || *b != Role::Position)
            || is_vague(b) && (*b == Role::Key || *a != Role::Position)
    };
    if our_roles.len() == their_roles.len()
        && our_roles.iter().zip(&their_roles).all(agree)
        && our_roles.iter().filter(|&&role| role == Role::Session).count() < 2
    {
        return Ok(Some((our_keys, their_keys)));
    }
    // A part of the key that one side lacks may be dropped only if it cannot tell cases apart:
    // a session has one user, and a repeated key among lists is an error anyway.
    let is_shared = |keys: &Keys, (role, name): &(Role, String), own: &[Role]| {
        let is_only = own.iter().filter(|&other| other == role).count() == 1;
        keys.iter()
            .filter(|(other, other_name)| {
                other == role && (is_only || normalised(name) == normalised(other_name))
            })
            .count()
            == 1
    };
    let (kept, dropped): (Keys, Keys) =
        our_keys.iter().cloned().partition(|key| is_shared(&their_keys, key, &our_roles));
    let (their_kept, their_dropped): (Keys, Keys) =
        their_keys.iter().cloned().partition(|key| is_shared(&our_keys, key, &their_roles));
    let is_harmless =
        |(role, _): &(Role, String)| *role == Role::User && roles(&kept).contains(&Role::Session);
    let names_a_case =
        kept.iter().any(|(role, _)| *role != Role::Position) && roles(&kept) == roles(&their_kept);
    if names_a_case
        && their_dropped.iter().all(is_harmless)
        && (!is_long || dropped.iter().all(is_harmless))
    {
        return Ok(Some((kept, their_kept)));
    }
    Err(ours.error(format!(
        "the predictions are keyed by {} but the targets in {} by {}; {advice}",
        names(&our_keys),
        theirs.table.name(),
        names(&their_keys)
    )))
}
