-- A host may run several collectors. Their events and targets tell them apart.
ALTER TABLE collectors
    ADD COLUMN sampling text NOT NULL DEFAULT '',
    DROP CONSTRAINT collectors_pkey,
    ADD CONSTRAINT collectors_pkey PRIMARY KEY (host, sampling);
