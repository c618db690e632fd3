//! What to ask the user where the columns leave several readings open, or none.

use ranktally_core::{Error, Hint};

use super::roles::RoleResolver;
use crate::columns::{Role, listed, normalized};
use crate::options::InputName;
use crate::tables::Header;

impl RoleResolver<'_> {
    fn ask(&self, reason: String, hints: impl IntoIterator<Item = Hint>) -> Error {
        self.error(reason).hints(hints)
    }

    fn all_names(&self) -> String {
        listed(&self.table.schema.names())
    }

    /// No column was found for `role`, which is described as `what`.
    pub(super) fn ask_for_column(&self, what: &str, role: Role) -> Error {
        let word = role.word();
        let by_name = Hint::column(word, &["NAME"]);
        let by_position =
            Hint::set("header", false).and_column("key", &["0"]).and_column(word, &["1"]);
        let by_position = by_position.because(format!(
            "if there is no header, and column 0 is the key and column 1 the {word}"
        ));
        let hints = match self.table.schema.header {
            _ if role.is_key() => vec![by_name],
            Header::Named => vec![by_name],
            Header::Unrecognized { .. } => {
                vec![by_name.because("if that is the header"), by_position]
            }
            Header::Absent => vec![by_position],
        };
        self.ask(format!("no column is recognized as {what} among {}", self.all_names()), hints)
    }

    pub(super) fn ask_for_predictions(&self, has_order: bool) -> Error {
        let mut error = self.ask_for_column("the predictions", Role::Predictions);
        if let Some(label) = self.all(Role::Target).next().filter(|_| has_order) {
            let hint = Hint::column("gain", &[&label.name]);
            error = error.hint(hint.because("if it marks each row as a target or not"));
        }
        if self.table.schema.header != Header::Named {
            error =
                error.hint(Hint::set("format", "lists").because("if each line is nothing but ids"));
        }
        error
    }

    pub(super) fn ask_for_order(&self, item: &str) -> Error {
        let rank = self.all(Role::Position).last().map_or("NAME", |entry| &entry.name);
        let hints = [
            Hint::column("rank", &[rank]),
            Hint::column("score", &["NAME"]),
            Hint::column("predictions", &[item]).because("if each cell is a list"),
        ];
        let names = self.all_names();
        self.ask(
            format!("there is a row for each '{item}', but no rank or score among {names}"),
            hints,
        )
    }

    pub(super) fn ask_for_targets(&self) -> Error {
        let hints = [
            Hint::set("targets", "FILE"),
            Hint::column("target", &["NAME"]).because("if a column holds them"),
        ];
        self.ask(format!("no column is recognized as the target among {}", self.all_names()), hints)
    }

    /// Each choice is a role and its columns.
    pub(super) fn ask_which_predictions(&self, choices: &[(Role, &[String])]) -> Error {
        let place = |(_, names): &(Role, &[String])| match names {
            [only] => format!("in '{only}'"),
            _ => format!("in '{}' and the columns after it", names[0]),
        };
        let places: Vec<_> = choices.iter().map(place).collect();
        let hints = choices.iter().map(|(role, names)| Hint::column(role.word(), names));
        self.ask(format!("the predictions could be {}", places.join(" or ")), hints)
    }

    pub(super) fn ask_for_wide_columns(&self, names: &[String]) -> Error {
        let hint = Hint::column("predictions", &["NAME", "NAME"])
            .because("to name the ranked ones in order");
        self.ask(
            format!("the columns {} are not one run numbered from 0 or 1", listed(names)),
            [hint],
        )
    }

    pub(super) fn ask_if_list(&self, name: &str) -> Error {
        let hint = Hint::column("predictions", &[name]).because("if it holds the predicted ids");
        self.ask(format!("if '{name}' is no list, each ranking has one item"), [hint])
    }

    pub(super) fn ask_if_items(&self, name: &str) -> Error {
        let hints = [
            Hint::column("item", &[name]).because("if it holds the predicted ids"),
            Hint::column("score", &[name]).because("if it holds scores"),
        ];
        self.ask(format!("no target is among the items, with '{name}' as their scores"), hints)
    }

    pub(super) fn ask_if_rank(&self, name: &str) -> Error {
        let hints = [
            Hint::column("rank", &[name]).because("if it orders the items"),
            Hint::column("position", &[name]).because("if it is part of the key"),
        ];
        self.ask(format!("with '{name}' as part of the key, each ranking has one item"), hints)
    }

    pub(super) fn ask_if_row_id(&self, name: &str) -> Error {
        let hints = [
            Hint::column("key", &["NAME"]).because("if another column is the key"),
            Hint::column("key", &[name]).because("if that is right"),
        ];
        self.ask(format!("with '{name}' as the key, each ranking has one item"), hints)
    }

    pub(super) fn ask_which_way(&self, name: &str) -> Error {
        let hint = |role| Hint::column("predictions", &[name]).and_column(role, &[name]);
        let hints = [
            hint("distance").because("if lower is better"),
            hint("score").because("if higher is better"),
        ];
        self.ask(format!("'{name}' maps items to numbers, which could be ranks or scores"), hints)
    }

    /// `name` could hold the predictions, or with the role `order` rank the `items`.
    pub(super) fn ask_if_order(&self, items: &str, name: &str, order: Role) -> Error {
        let word = order.word();
        let hints = [
            Hint::column("predictions", &[items]).and_column(word, &[name]).because("if so"),
            Hint::column("predictions", &[name]).because("if it holds the predicted ids"),
        ];
        let reason = format!("no target is in '{name}', which could hold the {word}s of '{items}'");
        self.ask(reason, hints)
    }

    pub(super) fn ask_which_key(&self, shared: &str, ours: &str, theirs: &str) -> Error {
        let join = |ours, theirs| Hint::column("key", &[ours]).and_column("target_key", &[theirs]);
        let reason =
            format!("the targets could be joined on '{shared}', or '{ours}' to '{theirs}'");
        self.ask(reason, [join(shared, shared), join(ours, theirs)])
    }

    pub(super) fn ask_if_tied(&self, unknown: &[String]) -> Error {
        let reason = format!(
            "a rank stands twice, so {} could tell several rankings apart; score each on its own",
            listed(unknown)
        );
        self.ask(reason, [Hint::column("unused", unknown).because("if the items are tied")])
    }

    pub(super) fn ask_ids_or_grades(&self, name: &str) -> Error {
        let hints = [
            Hint::column("gain", &[name]).because("if it marks them"),
            Hint::column("target", &[name]).because("if it holds ids"),
        ];
        self.ask(
            format!("'{name}' could mark which items are relevant, or hold the ids of targets"),
            hints,
        )
    }

    pub(super) fn ask_target_or_gain(&self, target: &str, gain: &str) -> Error {
        let hints = [
            Hint::no_column("gain").because("if they are the ids"),
            Hint::no_column("target").because("if they are marked"),
        ];
        self.ask(
            format!("the targets could be the ids in '{target}', or the items that '{gain}' marks"),
            hints,
        )
    }

    pub(super) fn ask_which_rows(&self, ids: &str, others: &[String]) -> Error {
        let example = if let [only] = others { only } else { "NAME" };
        let hints = [
            Hint::column("gain", &[example]).because("if it is above 0 for the targets"),
            Hint::column("target", &[example]).because("if it holds their ids"),
            Hint::no_column("gain").because("if every row is a target"),
        ];
        let weight = Hint::column("weight", &[example]).because("if it is the weight of each case");
        let hints = hints.into_iter().chain((normalized(example) == "weight").then_some(weight));
        let others = listed(others);
        self.ask(
            format!(
                "{others} could say which rows of '{ids}' are targets, or hold the real targets"
            ),
            hints,
        )
    }

    pub(super) fn ask_for_index(&self) -> Error {
        let reason = "its pandas index could be a key, but is not stored as a column; save the \
                      frame with .reset_index()";
        self.ask(reason.into(), [Hint::no_column("key").because("to pair the rows in order")])
    }

    pub(super) fn ask_if_excluded(&self, name: &str) -> Error {
        let hints = [
            Hint::column("exclude", &[name]).because("if so"),
            Hint::column("unused", &[name]).because("to leave them in"),
        ];
        self.ask(format!("'{name}' could hold ids to take out of each ranking"), hints)
    }

    pub(super) fn ask_if_exclusions_differ(&self, name: &str) -> Error {
        let reason = format!(
            "the exclusions have a column '{name}', which they are not joined on; if each value has \
             its own, score one at a time, with where"
        );
        let hint = Hint::column("unused", &[name]).of(InputName::Exclude);
        self.ask(reason, [hint.because("if all rows of a key count for each value")])
    }

    pub(super) fn ask_whose(&self, name: &str) -> Error {
        let unused = |input: InputName| Hint::column("unused", &[name]).of(input);
        let hints = [
            unused(InputName::Predictions).because("to go by that of the targets"),
            unused(InputName::Targets).because("to go by that of the predictions"),
        ];
        self.ask(format!("both sides have '{name}', but their rows are paired in order"), hints)
    }

    pub(super) fn ask_if_key(&self, name: &str) -> Error {
        let hints = [
            Hint::column("key", &[name]),
            Hint::column("unused", &[name]).because("to go by the order"),
        ];
        self.ask(
            format!("'{name}' could be a key, or the rows could be in the order of the cases"),
            hints,
        )
    }

    pub(super) fn ask_for_matching_keys(&self, ours: &[String], theirs: &[String]) -> Error {
        let hint = Hint::column("key", &["NAME"]).and_column("target_key", &["NAME"]);
        let reason = format!(
            "the predictions are keyed by {} but the targets by {}",
            listed(ours),
            listed(theirs)
        );
        self.ask(reason, [hint.because("to name the keys that match")])
    }

    /// `theirs` is `None` if the targets are a dict, whose key needs no name.
    pub(super) fn ask_if_joined(&self, doubtful: &str, ours: &str, theirs: Option<&str>) -> Error {
        let mut join = Hint::column("key", &[ours]).because("to join them");
        if let Some(theirs) = theirs {
            join = join.and_column("target_key", &[theirs]);
        }
        let reason = format!(
            "'{doubtful}' could be a key to join the targets on, or the rows could be paired in \
             order"
        );
        self.ask(reason, [join, Hint::no_column("key").because("to pair them in order")])
    }
}
