//! A command's table in a form for programs.

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result};

use super::client::{Client, Json};
use super::{Output, allow_closed_pipe, copy_printable, print, warn};
use crate::price::CorePrice;
use crate::tables::{Table, Warnings};

#[derive(Debug, clap::Args)]
pub struct TableOutput {
    #[command(flatten)]
    output: Output,
    /// Print the table as CSV, with exact figures
    #[arg(long, env = "FLAMEKEEP_CSV")]
    csv: bool,
}

impl TableOutput {
    /// Whether [`Self::print`] takes the place of the table for people.
    pub fn is_chosen(&self) -> bool {
        self.output.json || self.csv
    }

    pub fn is_csv(&self) -> bool {
        self.csv
    }

    /// Prints the answer of `route`, or one of its tables, if the flags ask for that.
    pub fn print(&self, client: &Client, route: &str, table: Option<&str>, json: &Json) -> Result<()> {
        let has_cores = self.csv && Table::of(route, table).is_some_and(Table::has_cores);
        let price = if has_cores { client.core_price()? } else { None };
        self.print_text(route, table, json.text(), price.as_ref())
    }

    pub fn print_text(
        &self,
        route: &str,
        table: Option<&str>,
        json: &str,
        price: Option<&CorePrice>,
    ) -> Result<()> {
        if !self.csv {
            return if self.output.json { print(json) } else { Ok(()) };
        }
        let csv = Table::of(route, table).context("this answer has no such table")?.csv(json, price, None)?;
        serde_json::from_str::<Warnings>(json)?.warnings.iter().for_each(|warning| warn(warning));
        let mut stdout = io::stdout();
        allow_closed_pipe(if stdout.is_terminal() {
            copy_printable(&csv[..], &mut stdout)
        } else {
            stdout.write_all(&csv)
        })
    }
}
