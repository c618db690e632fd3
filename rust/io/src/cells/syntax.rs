//! How the lists of a text column are written, which only all of its cells together can show.

use ranktally_core::{Error, Hint, Result};

/// In the order of preference: a column's separator is the first that it has anywhere.
pub const SEPARATORS: [u8; 4] = *b"|;, ";

bitflags::bitflags! {
    /// What has been seen in a column. Parts merge by union, so their order cannot matter.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Marks: u32 {
        /// The best of `SEPARATORS` in some cell of words that has no brackets.
        const BAR = 1;
        const SEMICOLON = 1 << 1;
        const COMMA = 1 << 2;
        const SPACE = 1 << 3;
        /// A cell with no brackets has a tab, bar, semicolon or comma, as between columns.
        const DELIMITED = 1 << 4;
        /// A cell is empty or in brackets.
        const BRACKETED = 1 << 5;
        /// A cell of words has no brackets.
        const WORD = 1 << 6;
        /// A cell is one integer.
        const INTEGER = 1 << 7;
        /// A cell was read as one id although it might be a list.
        const UNCUT = 1 << 8;

        /// Commas between digits in a cell of targets: `5,7`, `7,0` and `1,234`.
        const COMMA_LIST = 1 << 9;
        const COMMA_ZERO = 1 << 10;
        const COMMA_THOUSANDS = 1 << 11;

        /// Decimal marks. `1,234` is unsure.
        const POINT = 1 << 12;
        const DECIMAL_COMMA = 1 << 13;
        const UNSURE_COMMA = 1 << 14;

        /// A ranking is a map from id to score, or a list with an order of its own.
        const MAP = 1 << 15;
        const ORDERED = 1 << 16;
        /// A list holds pairs whose parts have no names.
        const PAIRS = 1 << 17;

        /// A cell that was read as one id is a printed list.
        const PRINTED_LIST = 1 << 18;
        /// A cell of words has both tabs and spaces.
        const TAB_AND_SPACE = 1 << 19;
        /// An id is written as a number with a fraction.
        const FRACTION = 1 << 20;
        /// A file of one column has a blank line, which could be an empty cell.
        const BLANK_LINE = 1 << 21;

        /// A label had this type before it was spelled out.
        const BOOLEAN = 1 << 22;
        const FLOAT = 1 << 23;
    }
}

impl Marks {
    pub fn of_separator(byte: u8) -> Self {
        let place = SEPARATORS.iter().position(|&own| own == byte);
        place.map_or(Self::empty(), |place| Self::from_bits_retain(1 << place))
    }

    pub fn separator(self) -> Option<u8> {
        SEPARATORS.into_iter().find(|&byte| self.contains(Self::of_separator(byte)))
    }

    /// Refuses a column whose cells contradict each other, or leave two readings open.
    pub fn check(self) -> Result<()> {
        let has_comma = self.intersects(Self::DECIMAL_COMMA | Self::UNSURE_COMMA);
        if has_comma && self.contains(Self::POINT) {
            return Err(Error::value(
                "some numbers have a decimal point and some a comma; write all with a decimal \
                 point, and with no thousands separator",
            ));
        }
        if has_comma && !self.contains(Self::DECIMAL_COMMA) {
            return Err(Error::value(
                "a number such as 1,234 may have a decimal comma or a thousands separator; write \
                 numbers with a decimal point",
            ));
        }
        let may_be_one_id =
            self.contains(Self::COMMA_THOUSANDS) || self.contains(Self::COMMA_ZERO | Self::INTEGER);
        if may_be_one_id && !self.contains(Self::COMMA_LIST) {
            let reason = "a cell such as 1,234 or 7,0 could be several ids, or one with a \
                          thousands separator or a decimal comma; write ids as plain digits";
            return Err(
                Error::value(reason).hint(Hint::set("separator", ",").because("if they are lists"))
            );
        }
        if self.contains(Self::TAB_AND_SPACE) && self.separator() == Some(b' ') {
            return Err(Error::value("there are both tabs and spaces between the words")
                .hint(Hint::set("separator", "\t").because("if ids have spaces, as titles do"))
                .hint(Hint::set("separator", " ").because("if each word is an id")));
        }
        if self.contains(Self::MAP | Self::ORDERED) {
            return Err(Error::value("some rows hold lists and some maps; use one form for all"));
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ListSyntax {
    /// What stands between words. Between numbers any of `SEPARATORS` does.
    pub separator: Option<u8>,
    pub is_given: bool,
    /// A string of a typed format is a printed list, and not one id.
    pub strings_are_lists: bool,
    /// `7,0` is the id 7.
    pub has_decimal_comma: bool,
    /// `[word]` is an id, and not a list of one.
    pub has_bracketed_ids: bool,
}

impl ListSyntax {
    /// The syntax that a column's marks show, with the separator that the user may have given.
    pub fn of(marks: Marks, given: Option<u8>) -> Self {
        let shows_lists = marks.intersects(Marks::COMMA_LIST | Marks::INTEGER);
        Self {
            separator: given.or(marks.separator()),
            is_given: given.is_some(),
            strings_are_lists: true,
            has_decimal_comma: marks.contains(Marks::COMMA_ZERO) && !shows_lists,
            has_bracketed_ids: marks.contains(Marks::WORD),
        }
    }
}
