//! A new database for each test.

use std::sync::{Arc, LazyLock, Mutex, PoisonError, Weak};

use flamekeep::postgres::PrivatePostgres;
use flamekeep::store::enable_citus;
use sqlx::{AssertSqlSafe, Connection, PgConnection, Row};
use tempfile::TempDir;
use tokio::runtime::Runtime;

/// Tests are plain functions that block on this, so that their parts can be dropped in order.
pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// Shared by the tests that overlap, and stopped when the last of them ends.
struct Cluster {
    postgres: Option<PrivatePostgres>,
    _data_dir: TempDir,
}

impl Drop for Cluster {
    fn drop(&mut self) {
        RUNTIME.block_on(self.postgres.take().unwrap().stop());
    }
}

pub struct Database {
    pub url: String,
    /// Of another database on the same Postgres.
    pub outside_url: String,
    name: String,
    /// Where it must be dropped: on a Citus cluster, which outlives the tests.
    nodes: Vec<String>,
    _cluster: Option<Arc<Cluster>>,
}

impl Database {
    /// For a test that needs what Citus lacks or refuses, or a Postgres on a Unix socket.
    pub fn plain() -> Self {
        static SHARED: Mutex<Weak<Cluster>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock().unwrap();
        let cluster = shared.upgrade().unwrap_or_else(|| {
            let data_dir = TempDir::new().unwrap();
            let postgres = RUNTIME.block_on(PrivatePostgres::start(data_dir.path())).unwrap();
            sql(postgres.url(), "ALTER SYSTEM SET fsync = off");
            sql(postgres.url(), "SELECT pg_reload_conf()");
            Arc::new(Cluster { postgres: Some(postgres), _data_dir: data_dir })
        });
        *shared = Arc::downgrade(&cluster);
        drop(shared);
        let (name, admin) = (new_name(), cluster.postgres.as_ref().unwrap().url());
        sql(admin, &format!("CREATE DATABASE {name}"));
        let (url, outside_url) = (format!("{admin}&dbname={name}"), admin.to_owned());
        Self { url, outside_url, name, nodes: Vec::new(), _cluster: Some(cluster) }
    }

    /// `FLAMEKEEP_TEST_CITUS_URL` is `postgres://USER@HOST:PORT/DATABASE`, of a coordinator that knows
    /// its workers there.
    pub fn citus() -> Option<Self> {
        let admin = std::env::var("FLAMEKEEP_TEST_CITUS_URL").ok()?;
        let (name, user) = (new_name(), admin.split_once('@').unwrap().0);
        let members = sql(&admin, "SELECT nodename || ':' || nodeport FROM pg_dist_node ORDER BY groupid");
        assert!(members.len() >= 3, "the cluster has a coordinator and two workers: {members:?}");
        let nodes: Vec<String> = members.iter().map(|member| format!("{user}@{member}")).collect();
        for node in &nodes {
            sql(&format!("{node}/postgres"), &format!("CREATE DATABASE {name}"));
            sql(&format!("{node}/{name}"), "CREATE EXTENSION citus");
        }
        let url = format!("{}/{name}", nodes[0]);
        // Adding a node rewrites its roles, which all databases share.
        static ADDING: Mutex<()> = Mutex::new(());
        let _adding = ADDING.lock().unwrap_or_else(PoisonError::into_inner);
        for (index, member) in members.iter().enumerate() {
            let (host, port) = member.rsplit_once(':').unwrap();
            let add = if index == 0 { "citus_set_coordinator_host" } else { "citus_add_node" };
            sql(&url, &format!("SELECT FROM {add}('{host}', {port})"));
        }
        Some(Self { url, outside_url: admin, name, nodes, _cluster: None })
    }

    /// On Citus if the environment names a cluster.
    pub fn for_store() -> Self {
        let distribute = |database: &Self| drop(RUNTIME.block_on(enable_citus(&database.url, 4)).unwrap());
        Self::citus().inspect(distribute).unwrap_or_else(Self::plain)
    }

    pub fn sql(&self, statement: &str) -> Vec<String> {
        sql(&self.url, statement)
    }

    /// A session that has run `statement`, and keeps its locks until it is dropped.
    pub fn holding(&self, statement: &str) -> PgConnection {
        let mut holder = RUNTIME.block_on(PgConnection::connect(&self.url)).unwrap();
        let statement = sqlx::raw_sql(AssertSqlSafe(format!("BEGIN; {statement}")));
        RUNTIME.block_on(statement.execute(&mut holder)).unwrap();
        holder
    }

    /// The sessions that wait for a lock.
    pub fn waiting(&self) -> i64 {
        self.count("pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'")
    }

    /// Reading its rows then fails with the code of an invalid page.
    pub fn make_first_dictionary_unreadable(&self) {
        self.sql(
            "ALTER TABLE dictionary_chunks RENAME TO chunks;
             CREATE FUNCTION sound(generation integer) RETURNS boolean LANGUAGE plpgsql AS
                 $$ BEGIN IF generation = 1 THEN RAISE data_corrupted; END IF; RETURN true; END $$;
             CREATE VIEW dictionary_chunks AS SELECT * FROM chunks WHERE sound(generation)",
        );
    }

    pub fn count(&self, from: &str) -> i64 {
        self.sql(&format!("SELECT count(*) FROM {from}"))[0].parse().unwrap()
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        for node in &self.nodes {
            sql(&format!("{node}/postgres"), &format!("DROP DATABASE {} WITH (FORCE)", self.name));
        }
    }
}

fn new_name() -> String {
    format!("flamekeep_test_{:x}", rand::random::<u64>())
}

/// The first column of each row, as text.
pub fn sql(url: &str, statement: &str) -> Vec<String> {
    RUNTIME.block_on(async {
        let mut connection = PgConnection::connect(url).await.unwrap();
        let rows = sqlx::raw_sql(AssertSqlSafe(statement.to_owned()))
            .fetch_all(&mut connection)
            .await
            .expect(statement);
        connection.close().await.unwrap();
        rows.iter().map(|row| row.try_get_unchecked(0).unwrap_or_default()).collect()
    })
}
