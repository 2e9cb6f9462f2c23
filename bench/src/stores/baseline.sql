-- The obvious schema, done well: names and stacks are stored once, and the large table has narrow
-- rows and one index.

create table frames (id integer primary key, name bytea not null);

create table stacks (id integer primary key, frames integer[] not null);

create table series (id integer primary key, service text not null, labels text not null);

create table samples (
    at bigint not null,
    weight bigint not null,
    samples integer not null,
    series integer not null,
    stack integer not null
);

create index on samples (series, at);

-- So that GROUP BY never spills to disk, and a connection's first query compiles nothing.
alter database baseline set work_mem = '512MB';
alter database baseline set jit = off;
