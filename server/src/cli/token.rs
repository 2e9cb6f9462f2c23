//! `flamekeep token`: through a server, or straight in its database for whoever has no token yet.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;
use ureq::http::Method;

use super::client::{Client, Connection, Query};
use super::table::Align::Left;
use super::table::Table;
use super::{TableOutput, print, warn};
use crate::clock::rfc3339;
use crate::postgres;
use crate::store::{Token, TokenStore};
use crate::tokens::{Grant, Scope};

/// Make, list and revoke tokens
#[derive(Debug, clap::Subcommand)]
#[command(after_help = "Examples:
  export FLAMEKEEP_TOKEN=$(flamekeep token create admin --scope admin)
  flamekeep token create collectors --scope ingest
  flamekeep token create shop-team --scope read --service shop --service cart
  flamekeep token revoke shop-team")]
pub enum Command {
    /// Make a token and print it, this once
    Create {
        /// What to call it in lists, and when it is revoked
        name: String,
        /// What it may do; may be repeated
        #[arg(long, env = "FLAMEKEEP_TOKEN_SCOPE", required = true, value_delimiter = ',')]
        scope: Vec<Scope>,
        /// Limit it to this service; may be repeated
        #[arg(long, short, env = "FLAMEKEEP_TOKEN_SERVICE", value_name = "NAME")]
        service: Option<Vec<String>>,
        #[command(flatten)]
        place: Place,
    },
    /// List the tokens, without their secrets
    List(ListArgs),
    /// Revoke a token; every server follows within a second
    Revoke {
        /// The token's name
        name: String,
        #[command(flatten)]
        place: Place,
    },
}

#[derive(Debug, clap::Args)]
pub struct ListArgs {
    #[command(flatten)]
    output: TableOutput,
    #[command(flatten)]
    place: Place,
}

#[derive(Debug, clap::Args)]
pub struct Place {
    /// Ask no server, and need no token: work in this database
    #[arg(long, env = "FLAMEKEEP_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    database_url: Option<String>,
    /// The same, in the private Postgres of the server that is running on this directory
    #[arg(long, env = "FLAMEKEEP_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Serialize, Deserialize)]
struct Tokens {
    tokens: Vec<Token>,
}

pub fn run(command: Command) -> Result<()> {
    match command {
        Command::Create { name, scope, service, place } => {
            let grant = Grant { name, scopes: scope.into_iter().collect(), services: service.into() };
            print(&place.open()?.create(&grant)?)?;
            warn("keep this token: it cannot be shown again. Clients take it from FLAMEKEEP_TOKEN");
            Ok(())
        }
        Command::List(ListArgs { output, place }) => {
            let tokens = place.open()?.list()?;
            if output.is_chosen() {
                return output.print_text("tokens", None, &serde_json::to_string(&tokens)?, None);
            }
            print(&table(tokens))
        }
        Command::Revoke { name, place } => {
            place.open()?.revoke(&name)?;
            print(&format!("Revoked {name:?}."))
        }
    }
}

fn table(Tokens { tokens }: Tokens) -> String {
    let row = |Token { grant, created_at }| {
        let scopes: Vec<&str> = grant.scopes.iter().map(|scope| scope.name()).collect();
        let services = grant.services.only().map(|names| Vec::from_iter(names.iter().cloned()).join(", "));
        [grant.name, scopes.join(", "), rfc3339(created_at), services.unwrap_or_else(|| "(all)".to_owned())]
    };
    let columns = [("Name", Left), ("Scopes", Left), ("Made", Left), ("Services", Left)];
    Table::new(columns, tokens.into_iter().map(row)).text()
}

enum Keeper {
    Server(Client),
    Database(TokenStore, Runtime),
}

impl Place {
    fn open(&self) -> Result<Keeper> {
        let url = match (self.database_url.as_deref().filter(|url| !url.is_empty()), &self.data_dir) {
            (Some(url), _) => url.to_owned(),
            (None, Some(dir)) => postgres::url_in(dir)?,
            (None, None) => return self.connection.open().map(Keeper::Server),
        };
        let runtime = Runtime::new()?;
        Ok(Keeper::Database(runtime.block_on(TokenStore::open(url.trim()))?, runtime))
    }
}

impl Keeper {
    fn create(&self, grant: &Grant) -> Result<String> {
        #[derive(Deserialize)]
        struct NewToken {
            token: String,
        }
        match self {
            Self::Database(store, runtime) => Ok(runtime.block_on(store.create(grant))?),
            Self::Server(client) => {
                let (json, body) = ([("content-type", "application/json")], serde_json::to_vec(grant)?);
                let answer = client.send(Method::POST, "tokens", &Query::default(), &json, &body)?;
                Ok(answer.into_json()?.parse::<NewToken>()?.token)
            }
        }
    }

    fn list(&self) -> Result<Tokens> {
        match self {
            Self::Database(store, runtime) => Ok(Tokens {
                tokens: runtime.block_on(store.list())?.into_iter().map(|(_, token)| token).collect(),
            }),
            Self::Server(client) => client.get("tokens", &Query::default())?.into_json()?.parse(),
        }
    }

    fn revoke(&self, name: &str) -> Result<()> {
        match self {
            Self::Database(store, runtime) => Ok(runtime.block_on(store.revoke(name))?),
            Self::Server(client) => client
                .send(Method::DELETE, "tokens", &Query::default().with("name", name), &[], &[])
                .map(drop),
        }
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        if let Self::Database(store, runtime) = self {
            runtime.block_on(store.close());
        }
    }
}
