//! Tables for a terminal or for Markdown.

use flamekeep_profile::display::printable;

use crate::price::{CORES, CorePrice};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Align {
    Left,
    Right,
}

pub struct Table<const N: usize> {
    aligns: [Align; N],
    /// The first is the heading.
    rows: Vec<[String; N]>,
    is_shown: [bool; N],
}

impl<const N: usize> Table<N> {
    pub fn new(columns: [(&str, Align); N], rows: impl IntoIterator<Item = [String; N]>) -> Self {
        let rows = std::iter::once(columns.map(|(heading, _)| heading.to_owned())).chain(rows);
        let rows = rows.map(|row| row.map(|cell| printable(&cell).into_owned()));
        Self { aligns: columns.map(|(_, align)| align), rows: rows.collect(), is_shown: [true; N] }
    }

    /// Leaves out those of the columns with these headings that have nothing in them.
    pub fn optional(mut self, headings: &[&str]) -> Self {
        for (column, heading) in self.rows[0].iter().enumerate() {
            let is_empty = self.rows[1..].iter().all(|row| row[column].is_empty());
            self.is_shown[column] &= !(is_empty && headings.contains(&heading.as_str()));
        }
        self
    }

    fn shown(&self) -> impl Iterator<Item = usize> {
        (0..N).filter(|&column| self.is_shown[column])
    }

    /// The last column is not padded, so it is the place for long names.
    pub fn text(&self) -> String {
        let widths: [usize; N] = std::array::from_fn(|column| {
            self.rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
        });
        let line = |row: &[String; N]| {
            let cells =
                self.shown().map(|column| match (self.aligns[column], widths[column], &row[column]) {
                    (Align::Right, width, cell) => " ".repeat(width - cell.chars().count()) + cell,
                    (Align::Left, width, cell) => cell.clone() + &" ".repeat(width - cell.chars().count()),
                });
            cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
        };
        self.rows.iter().map(line).collect::<Vec<_>>().join("\n")
    }

    pub fn markdown(&self) -> String {
        let line = |cells: [String; N]| {
            format!("| {} |", Vec::from_iter(self.shown().map(|at| &*cells[at])).join(" | "))
        };
        let mut lines: Vec<String> =
            self.rows.iter().map(|row| line(row.each_ref().map(|cell| markdown_text(cell)))).collect();
        lines.insert(
            1,
            line(self.aligns.map(|align| if align == Align::Right { "---:" } else { "---" }.to_owned())),
        );
        lines.join("\n")
    }
}

/// Turns a cost into a cell of money a month, which is empty unless that is in cores and they have a price.
pub fn monthly(price: Option<&CorePrice>, cost_unit: &str, cost: f64) -> String {
    price.filter(|_| cost_unit == CORES).map(|price| price.text(cost)).unwrap_or_default()
}

/// Text that Markdown shows as it is: no emphasis, link, tag, mention or end of cell.
pub fn markdown_text(text: &str) -> String {
    let mut escaped = String::new();
    for character in printable(text).chars() {
        if "\\`*_[]<>|~&#!$".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
        // Code hosts find mentions after they have removed backslashes.
        if character == '@' {
            escaped.push_str("&#8203;");
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table() -> Table<2> {
        let rows = [["1.5", "operator|<T>"], ["20", "\x1b[2J__init__@all"]];
        Table::new(
            [("Cores", Align::Right), ("Function", Align::Left)],
            rows.map(|row| row.map(str::to_owned)),
        )
    }

    #[test]
    fn names_cannot_steer_a_terminal() {
        assert_eq!(table().text(), "Cores  Function\n  1.5  operator|<T>\n   20  \u{fffd}[2J__init__@all");
    }

    #[test]
    fn names_stay_text_in_markdown() {
        let rows = "| 1.5 | operator\\|\\<T\\> |\n| 20 | \u{fffd}\\[2J\\_\\_init\\_\\_@&#8203;all |";
        assert_eq!(table().markdown(), format!("| Cores | Function |\n| ---: | --- |\n{rows}"));
    }
}
