-- A host may run several collectors. What they sample tells them apart.
ALTER TABLE collectors
    ADD COLUMN sampling text NOT NULL DEFAULT '',
    DROP CONSTRAINT collectors_pkey,
    ADD CONSTRAINT collectors_pkey PRIMARY KEY (host, sampling);
