-- Rows are only added and revoked, so two counts tell a server whether its copy is current. A revoked row stays:
-- a server on loopback must not fall open because its last token was revoked.
CREATE TABLE tokens (
    -- SHA-256. A secret is 256 random bits, so a slow or salted hash would add nothing.
    secret_hash bytea CONSTRAINT tokens_pkey PRIMARY KEY,
    name text NOT NULL,
    scopes text[] NOT NULL,
    -- Null for every service.
    services text[],
    created_at bigint NOT NULL,
    revoked_at bigint
);

-- For revoking by name.
CREATE UNIQUE INDEX tokens_name_key ON tokens (name) WHERE revoked_at IS NULL;

-- Browsers that are signed in. The cookie itself says with which token, so no row is of use without it.
CREATE TABLE sessions (
    cookie_hash bytea CONSTRAINT sessions_pkey PRIMARY KEY,
    token_name text NOT NULL,
    expires_at bigint NOT NULL
);
