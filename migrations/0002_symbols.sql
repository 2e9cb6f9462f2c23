-- Hot addresses have a column of their own, so that a query for stacks never fetches them. It is
-- NULL where no member has any.
ALTER TABLE inbox ADD addresses bytea;
ALTER TABLE inbox ALTER addresses SET STORAGE EXTERNAL;
ALTER TABLE blocks ADD addresses bytea;
ALTER TABLE blocks ALTER addresses SET STORAGE EXTERNAL;

-- Numbers each change to a build, so that a cache can tell that it is behind.
CREATE SEQUENCE build_revisions;

-- A binary, by its build id in lower-case hex. Builds belong to no service. A row with no code and
-- no symbols only remembers that the files have been asked for.
CREATE TABLE builds (
    build_id text CONSTRAINT builds_pkey PRIMARY KEY,
    revision bigint NOT NULL DEFAULT nextval('build_revisions'),
    name text NOT NULL DEFAULT '',
    -- The services whose profiles it may name and annotate; empty for all.
    only_for text[] NOT NULL DEFAULT '{}',
    architecture text NOT NULL DEFAULT '',
    has_code boolean NOT NULL DEFAULT false,
    -- 0 none, 1 those of a stripped file, 2 all names, 3 names and lines.
    symbols smallint NOT NULL DEFAULT 0,
    -- What turns an offset in the file into an address.
    code_shift bigint NOT NULL DEFAULT 0,
    page_bytes bigint NOT NULL DEFAULT 0,
    source_bytes bigint NOT NULL DEFAULT 0,
    last_used bigint NOT NULL,
    -- Until then, one collector has been told to send it and the others wait.
    claimed_until bigint NOT NULL DEFAULT 0,
    -- When debuginfod may be asked for it again.
    fetch_after bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 70);

-- What is kept of a build's files, in runs of addresses, so that a query reads only what it shows.
CREATE TABLE build_pages (
    build_id text NOT NULL,
    -- 1 code, 2 functions, 3 lines, 4 links.
    part smallint NOT NULL,
    starts_at bigint NOT NULL,
    ends_at bigint NOT NULL,
    data bytea NOT NULL,
    CONSTRAINT build_pages_pkey PRIMARY KEY (build_id, part, starts_at)
) WITH (toast_tuple_target = 128);
ALTER TABLE build_pages ALTER data SET STORAGE EXTERNAL;

CREATE TABLE build_sources (
    build_id text NOT NULL,
    -- Of the path, which can be longer than an index takes.
    path_hash bytea NOT NULL,
    data bytea NOT NULL,
    CONSTRAINT build_sources_pkey PRIMARY KEY (build_id, path_hash)
);
ALTER TABLE build_sources ALTER data SET STORAGE EXTERNAL;

-- One row. Like retention, it is kept here so that a server started without flags drops nothing.
CREATE TABLE symbol_retention (
    keep_seconds bigint NOT NULL,
    max_bytes bigint NOT NULL,
    -- Postgres refuses to update a table without a key once logical replication publishes it.
    only_row boolean DEFAULT true CONSTRAINT symbol_retention_pkey PRIMARY KEY
);
INSERT INTO symbol_retention VALUES (400 * 86400, 20::bigint << 30);
