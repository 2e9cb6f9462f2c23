-- How far before a range a profile can start and still reach into it. A rate reads that far back.
ALTER TABLE service_heads ADD COLUMN longest_window_seconds bigint NOT NULL DEFAULT 0;

-- What is stored already would have to be read to know. This covers every profiler's usual window.
UPDATE service_heads SET longest_window_seconds = 300;
