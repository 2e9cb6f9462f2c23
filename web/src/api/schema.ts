// Generated from `flamekeep openapi` by `npm run api:generate`. Do not edit.

export interface paths {
    "/api/v1/annotate": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** A function's source lines and instructions, with the weight of each */
        get: operations["annotate"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/captures": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Captures and their progress, newest first */
        get: operations["list_captures"];
        put?: never;
        /**
         * Sample a service closely for a while
         * @description It answers at once. `GET /api/v1/captures?id=` tells how far the capture is.
         */
        post: operations["start_capture"];
        /** Delete a capture and its profiles, and stop it if it runs */
        delete: operations["delete_capture"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/captures/orders": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** For collectors: wait for orders */
        get: operations["capture_orders"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/captures/profiles": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** For collectors: store a window of a capture */
        post: operations["upload_capture"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/captures/reports": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** For collectors: say how a capture is getting on */
        post: operations["report_capture"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/collectors": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * The collectors that were heard from in the last week
         * @description Those of one host are told apart by event, service and target. One is left out once it has been silent
         *     for an hour while another on its host reported.
         */
        get: operations["collectors"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/compare": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * What changed between two selections, how sure that is, and what it costs
         * @description With only a service, its newest deployment is set against the one before. A canary is judged over the time
         *     in which both ran.
         */
        get: operations["compare"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/counters": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * What `perf stat` shows: counts and rates, in all and over time
         * @description The service `[host]` has those of whole hosts.
         */
        get: operations["counters"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/deployments": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * A service's versions: when and where each ran, and what it cost against the one before
         * @description Without `from` and `to`, of all time.
         */
        get: operations["deployments"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/diff": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Two selections as one tree
         * @description It takes the parameters of `compare`, and its JSON holds that answer too. Folded text has the lines
         *     `a;b;c base target`, with exact weights. The other formats' headers state the target's range.
         */
        get: operations["diff"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/findings": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Functions that got costlier and stayed so
         * @description `from` and `to` pick those that lasted into a range; without them, of all time.
         */
        get: operations["findings"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/findings/dismissed": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Dismiss findings
         * @description They stay dismissed for as long as their cost stays up.
         */
        post: operations["dismiss"];
        /** Take back the dismissal of findings */
        delete: operations["restore"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/flamegraph": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * A flame graph
         * @description JSON is trimmed to `max_nodes` with every total kept, and `focus` opens any part in full detail.
         *     The other formats state their range in the headers `Flamekeep-From`, `-To` and `-Resolution`.
         */
        get: operations["flamegraph"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/fleet": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Every service by cost, with its current version and the verdict on that */
        get: operations["fleet"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/fleet/growth": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * What grew most since last week, over all services
         * @description The last whole day in UTC against the same day a week before. More traffic counts as growth.
         */
        get: operations["growth"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/fleet/top": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** The functions, modules or packages that cost most over all services, and the services in which they do */
        get: operations["fleet_top"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/labels": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * A service's labels and their values
         * @description Without `type`, of every type; without `from` and `to`, of all time.
         */
        get: operations["labels"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/price": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** What a core costs, to show any cost in cores as money */
        get: operations["price"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/profiles": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Store a profile
         * @description The body is a profile in any format that the server reads: plain, gzip or zstd. Once the reply
         *     has come, the profile is durable and queries include it.
         */
        post: operations["upload"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/services": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * The services and their types
         * @description Without `from` and `to`, all that have data.
         */
        get: operations["services"];
        put?: never;
        post?: never;
        /** Delete a service and all of its data */
        delete: operations["delete_service"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/session": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** What the caller's token allows */
        get: operations["session"];
        put?: never;
        /** Trade a token that may read for a cookie */
        post: operations["sign_in"];
        /** End the cookie's session, on every server */
        delete: operations["sign_out"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/spans": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * The costliest spans
         * @description The total is that of all the selection's samples that carry a span or trace id.
         */
        get: operations["spans"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/status": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Retention, the rollup backlog, and the space that each service and tier takes */
        get: operations["status"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/symbols": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** The builds in the symbol store */
        get: operations["symbols"];
        put?: never;
        /**
         * Add a binary or a debug file to the symbol store
         * @description The body is an ELF file, plain or compressed with zstd. A file adds only what its build lacks.
         */
        post: operations["upload_symbols"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/symbols/{build_id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post?: never;
        /**
         * Remove a build from the symbol store
         * @description A limited token removes only the copies that its own services have to themselves.
         */
        delete: operations["delete_symbols"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/symbols/{build_id}/offer": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Ask whether to upload a file
         * @description Of all who offer a build that the store lacks, one at a time is told to send it.
         */
        post: operations["offer_symbols"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/symbols/{build_id}/sources": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Add a source file to a build, or replace it */
        post: operations["upload_source"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/symbols/missing": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** The modules whose missing symbols hide the most weight */
        get: operations["missing_symbols"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/timeline": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Weight over time */
        get: operations["timeline"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/tokens": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** The tokens that are not revoked, without their secrets */
        get: operations["tokens"];
        put?: never;
        /**
         * Make a token
         * @description From then on, a server on loopback asks for tokens too.
         */
        post: operations["create_token"];
        /**
         * Revoke a token, and sign out whoever signed in with it
         * @description Other servers follow within a second.
         */
        delete: operations["revoke_token"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/top": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** The heaviest functions */
        get: operations["top"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/top/labels": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** The heaviest values of a label */
        get: operations["top_labels"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/capabilities.v1.FeatureFlagsService/GetFeatureFlags": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Always empty */
        post: operations["pyroscope_feature_flags"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/healthz": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Whether the process is alive */
        get: operations["healthz"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/ingest": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Store a profile, as Pyroscope does */
        post: operations["pyroscope_ingest"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/metrics": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Prometheus metrics */
        get: operations["metrics"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Store OTLP profiles, over gRPC */
        post: operations["otlp_export_over_grpc"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/push.v1.PusherService/Push": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Store pprof files, as Pyroscope does */
        post: operations["pyroscope_push"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/pyroscope/ingest": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** The same as `/ingest` */
        post: operations["pyroscope_ingest_alias"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/pyroscope/render": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** A flame graph and its timeline, or a call graph */
        get: operations["pyroscope_render"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/pyroscope/render-diff": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Two flame graphs as one */
        get: operations["pyroscope_render_diff"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/querier.v1.QuerierService/Diff": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Two flame graphs as one */
        post: operations["pyroscope_diff"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/querier.v1.QuerierService/GetProfileStats": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Whether there is data, and of what time */
        post: operations["pyroscope_profile_stats"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/querier.v1.QuerierService/LabelNames": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** The names of labels */
        post: operations["pyroscope_label_names"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/querier.v1.QuerierService/LabelValues": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** The values of one label */
        post: operations["pyroscope_label_values"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/querier.v1.QuerierService/ProfileTypes": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** The types that there are, by Pyroscope's ids */
        post: operations["pyroscope_profile_types"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/querier.v1.QuerierService/SelectHeatmap": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Always empty, so that Profiles Drilldown offers no heatmap */
        post: operations["pyroscope_heatmap"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/querier.v1.QuerierService/SelectMergeProfile": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** A pprof message */
        post: operations["pyroscope_pprof"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/querier.v1.QuerierService/SelectMergeSpanProfile": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** A flame graph of some spans */
        post: operations["pyroscope_span_profile"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/querier.v1.QuerierService/SelectMergeStacktraces": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** A flame graph */
        post: operations["pyroscope_flame_graph"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/querier.v1.QuerierService/SelectSeries": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Weight over time */
        post: operations["pyroscope_select_series"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/querier.v1.QuerierService/Series": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** The labels of each series */
        post: operations["pyroscope_series"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/readyz": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Whether the database answers and takes writes */
        get: operations["readyz"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/settings.v1.RecordingRulesService/ListRecordingRules": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Always empty */
        post: operations["pyroscope_recording_rules"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/settings.v1.SettingsService/Get": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** The settings of Profiles Drilldown */
        post: operations["pyroscope_settings"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/settings.v1.SettingsService/Set": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Always `unimplemented`: the settings are fixed */
        post: operations["pyroscope_set_settings"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1development/profiles": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Store OTLP profiles
         * @description The layout is that of opentelemetry-proto 1.10 and 1.11.
         */
        post: operations["otlp_export"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
}
export type webhooks = Record<string, never>;
export interface components {
    schemas: {
        AddedBuild: {
            /** @description All that the store now has in the copy that the file was added to. */
            build: components["schemas"]["Build"];
            /** @description The source files that the file's lines are in. */
            files: string[];
            /** @description Whether the file had anything that the store lacked. */
            is_new: boolean;
            warnings: string[];
        };
        /** @enum {string} */
        Aggregation: "sum" | "mean";
        AnnotatedBuild: {
            build_id: string;
            module: string;
            /** @description The values of the `version` label under which it ran. */
            versions: string[];
            /** @description Of the function; null where the store cannot say where that is in this build. */
            weight: number | null;
        };
        AnnotatedFunction: components["schemas"]["Summary"] & components["schemas"]["Annotation"];
        AnnotatedInstruction: {
            address: string;
            /** @description Whether the instruction before it is not the one listed before it. */
            follows_gap: boolean;
            is_jump_target: boolean;
            /** @description The function's own line, then that of each call that was inlined there. Empty without lines. */
            places: components["schemas"]["SourcePlace"][];
            samples: number;
            /** @description Where a direct jump or call leads. */
            target: string | null;
            /** @description The function there, if it is another. */
            target_function: string | null;
            /** @description Empty without the binary. */
            text: string;
            weight: number;
        };
        AnnotatedLine: {
            file: string;
            /** @description False for a line that is only there to be read. */
            has_code: boolean;
            /** @description In a build, of the functions that were inlined at this line. It is in their own lines' `weight` too. */
            inlined_weight: number;
            /**
             * Format: int32
             * @description 0 for instructions and frames that belong to no line.
             */
            line: number;
            samples: number;
            /** @description Null without the source. */
            text: string | null;
            total_samples: number | null;
            /** @description Of the stacks that pass through the line, each counted once. Null unless it is a line of frames. */
            total_weight: number | null;
            weight: number;
        };
        Annotation: {
            /** @description What `lines` and `instructions` each add up to. */
            annotated: components["schemas"]["Total"];
            architecture: string | null;
            /** @description The build that is shown. Addresses and lines of different builds are never added up. */
            build_id: string | null;
            /** @description Those in which it may have run, heaviest first. */
            builds: components["schemas"]["AnnotatedBuild"][];
            function: string;
            inlined: components["schemas"]["Total"] | null;
            /** @description By address. */
            instructions: components["schemas"]["AnnotatedInstruction"][];
            /** @description The function's own file first, and by line. */
            lines: components["schemas"]["AnnotatedLine"][];
            /** @description Whether samples may lie after the instruction that took the time. */
            may_skid: boolean;
            missing: components["schemas"]["Missing"][];
            /**
             * @description Of the stacks that end in the function, in all its builds. Where a build is shown, of those that were
             *     sampled at its instructions: with the functions that were inlined into it.
             */
            self: components["schemas"]["Total"];
            with_callees: components["schemas"]["Total"] | null;
        };
        Backlog: {
            /**
             * Format: int64
             * @description Blocks that are due to be rolled up.
             */
            due_blocks: number;
            /**
             * Format: int64
             * @description Rows of acknowledged uploads that are in no rollup yet, due or not.
             */
            inbox_rows: number;
        };
        /** @description One copy of a build: what has been uploaded of a binary for some services, or for all. */
        Build: {
            /** @description `x86_64`, `aarch64`, or `other`. */
            architecture: string;
            build_id: string;
            /**
             * Format: int64
             * @description In the database, sources included.
             */
            bytes: number;
            /** @description Whether its instructions are there. A separate debug file has none. */
            has_code: boolean;
            /**
             * Format: int64
             * @description When it was last uploaded, offered or queried, to the day. Retention counts from then.
             */
            last_used: number;
            /** @description The name under which it was uploaded. */
            name: string;
            /** @description The services whose profiles it names and annotates; empty for all that run it. */
            only_for: string[];
            /** Format: int64 */
            source_bytes: number;
            symbols: components["schemas"]["SymbolLevel"];
        };
        BuildReceipt: {
            build_id: string;
        };
        Builds: {
            /** @description The most recently used first. */
            builds: components["schemas"]["Build"][];
        };
        Capture: components["schemas"]["CaptureOrder"] & {
            /** Format: int64 */
            created_at: number;
            /** Format: int64 */
            expires_at: number;
            /** @description A host with several collectors is listed once for each. */
            hosts: components["schemas"]["HostCapture"][];
            /** @description The query string that opens this capture on the web page. */
            page: string;
            /**
             * Format: double
             * @description From 0 to 1.
             */
            progress: number;
            result: components["schemas"]["CaptureResult"];
            /**
             * Format: int64
             * @description Of the hosts that have finished.
             */
            samples: number;
            state: components["schemas"]["CaptureState"];
        };
        CaptureList: {
            captures: components["schemas"]["Capture"][];
        };
        /** @description All that a server can ask of a collector. It names no file, process or command. */
        CaptureOrder: {
            /** @description `auto`, `wall`, or one of perf's generic names. */
            event: string;
            /**
             * Format: int32
             * @description In hertz.
             */
            frequency: number;
            id: string;
            /** Format: int32 */
            seconds: number;
            service: string;
        };
        CaptureOrders: {
            orders: components["schemas"]["CaptureOrder"][];
        };
        /** @description How one collector is getting on with an order. */
        CaptureReport: {
            /**
             * Format: int32
             * @description Tells the collectors of one host apart.
             */
            collector: number;
            /**
             * Format: int32
             * @description Likewise, in hertz. Null where it refused, or is too old to say.
             */
            frequency?: number | null;
            host: string;
            id: string;
            /** @description Why it differs from the order, or why it failed. */
            message: string;
            /** Format: int32 */
            samples: number;
            /**
             * Format: int32
             * @description What the host's limits leave of the order's.
             */
            seconds: number;
            stage: components["schemas"]["CaptureStage"];
        };
        /** @description Only `service` is required. */
        CaptureRequest: {
            /**
             * @description `auto`, `wall`, or one of perf's generic names.
             * @default auto
             */
            event: string;
            /**
             * Format: int32
             * @description In hertz.
             * @default 999
             */
            frequency: number;
            /**
             * @description By their label `host`. By default, those on which the service was busiest in the last two minutes.
             * @default []
             */
            hosts: string[];
            /**
             * @description Chooses among those hosts by the service's labels, such as `{version="1.4"}`.
             * @default
             */
            match: string;
            /**
             * @description How many hosts to choose.
             * @default 10
             */
            max_hosts: number;
            /**
             * Format: int32
             * @default 30
             */
            seconds: number;
            /** @default  */
            service: string;
        };
        /** @description The parameters that select its profiles in any query. */
        CaptureResult: {
            /** Format: int64 */
            from: number;
            service: string;
            /** Format: int64 */
            to: number;
            type: string;
        };
        /** @enum {string} */
        CaptureStage: "running" | "done" | "refused" | "failed";
        /** @enum {string} */
        CaptureState: "waiting" | "running" | "done" | "partial" | "failed";
        /** @enum {string} */
        ChangeScope: "self" | "total";
        Collector: components["schemas"]["CollectorReport"] & {
            host: string;
            /** Format: int64 */
            last_heard: number;
        };
        CollectorReport: {
            /** @description What the collector says of itself: its version, event, frequency and so on. */
            facts: {
                [key: string]: string;
            };
            troubles: string[];
        };
        Collectors: {
            collectors: components["schemas"]["Collector"][];
        };
        /** @enum {string} */
        CommonCause: "unknown" | "code";
        /** @description The change that all functions share: per request where requests are given, else per instance. */
        CommonChange: {
            cause: components["schemas"]["CommonCause"];
            change_percent: components["schemas"]["Estimate"];
            significant: boolean;
        };
        /** @enum {string} */
        ComparedLoad: "estimate" | "equal" | "runs";
        ComparedSide: components["schemas"]["Summary"] & components["schemas"]["CounterReport"] & {
            /**
             * Format: double
             * @description The mean while it ran, of all its instances together.
             */
            cost: number;
            /**
             * Format: double
             * @description The mean for each instance, while that ran.
             */
            instance_cost: number;
            instances: number;
            /**
             * Format: double
             * @description How many of its instances ran together, on average.
             */
            instances_at_once: number;
            /** @description With `range`, selects this side in any other query. */
            match: string;
            /** @description How many slices of time, or runs, showed its noise. */
            slices: number;
            version: string | null;
            /**
             * Format: int64
             * @description How much of the version's start, before `range`, was left out because its cost had not settled.
             */
            warm_up_seconds: number;
        };
        Comparison: components["schemas"]["ComparisonReport"] & {
            base: components["schemas"]["ComparedSide"];
            /** @description Whether the sides ran at the same time. */
            concurrent: boolean;
            /** @description The query string that opens this comparison on the web page. */
            page: string;
            service: string;
            target: components["schemas"]["ComparedSide"];
            type: string;
            unit: components["schemas"]["Unit"];
        };
        /** @description The outcome of a comparison. Costs are in `cost_unit`; percents are changes, so 25 is a quarter more. */
        ComparisonReport: {
            /**
             * Format: double
             * @description The value of `change_percent` if the service regressed or improved, and otherwise 0.
             */
            blamed_percent: number;
            /** @description What limits this verdict. */
            caveats: string[];
            change: components["schemas"]["Estimate"] | null;
            change_percent: components["schemas"]["Estimate"] | null;
            common: components["schemas"]["CommonChange"] | null;
            cost_unit: string;
            /**
             * Format: double
             * @description A change of this percent of the service, in any one function, is found nine times in ten.
             */
            detectable_percent: number | null;
            /**
             * @description Significant changes by size, those that went the verdict's way first; then cost that only moved; then the
             *     largest other differences.
             */
            functions: components["schemas"]["FunctionChange"][];
            /**
             * Format: double
             * @description The change in cost per instance, with no allowance for traffic.
             */
            instance_change_percent: number | null;
            per_request: components["schemas"]["PerRequest"] | null;
            /** @description The verdict and its main reason, for people. */
            sentence: string;
            verdict: components["schemas"]["Verdict"];
        };
        CorePrice: {
            /** @description As it was given: a sign such as `$`, or a code such as `EUR`. */
            currency: string;
            /**
             * Format: double
             * @description For one core that is busy all month.
             */
            per_month: number;
        };
        CounterReading: {
            /** @description Whether some of it was scaled for multiplexing, or shared out among services by sampling. */
            estimated: boolean;
            name: string;
            /** Format: double */
            rate: number | null;
            rate_unit: components["schemas"]["RateUnit"];
            /**
             * Format: double
             * @description The part of the CPU time, from 0 to 1, that `value` covers: below 1 if only some hosts count it.
             */
            share: number;
            /** @description Null for "not supported". */
            value: number | null;
        };
        CounterReport: {
            /** @description By perf's names; `task-clock` is in nanoseconds. Null where no host counted it. */
            counters: {
                [key: string]: number | null;
            };
            /**
             * Format: double
             * @description The time in which the selection has profiles.
             */
            elapsed_seconds: number;
            /** @description The same counters with their rates, in perf's order. Empty if no profile carries counters. */
            readings: components["schemas"]["CounterReading"][];
        };
        /** @description Null in a step in which it was not counted. */
        CounterSeries: {
            name: string;
            rates: (number | null)[];
            values: (number | null)[];
        };
        CounterTimeline: components["schemas"]["Summary"] & components["schemas"]["CounterReport"] & {
            /** @description One for each counter that some host counted. */
            series: components["schemas"]["CounterSeries"][];
            /** Format: int64 */
            step_seconds: number;
            /** @description The start of each step. */
            times: number[];
        };
        /** @description The part of a range that an answer really covers. */
        Coverage: {
            /** Format: int64 */
            from: number;
            /**
             * Format: int64
             * @description The finest buckets that are still kept at `from`.
             */
            resolution_seconds: number;
            /** Format: int64 */
            to: number;
        };
        Deployment: {
            comparison: components["schemas"]["VerdictSummary"] | null;
            /**
             * Format: double
             * @description The mean while it ran, of all its instances together.
             */
            cost: number;
            /** @description Whether it is the newest of those that ran when the service was last seen. */
            current: boolean;
            /**
             * Format: int64
             * @description May be before the range.
             */
            first_seen: number;
            hosts: number;
            /**
             * Format: double
             * @description The mean for each instance, while that ran.
             */
            instance_cost: number;
            instances: number;
            /**
             * Format: double
             * @description How many of its instances ran together, on average.
             */
            instances_at_once: number;
            /** Format: int64 */
            last_seen: number;
            /** @description Its share of the running instances at each of `times`, from 0 to 1. */
            rollout: number[];
            /** @description Whether it still ran at the end of the range, or now if that is sooner. */
            running: boolean;
            version: string;
        };
        Deployments: {
            cost_unit: string;
            /** @description Newest first. */
            deployments: components["schemas"]["Deployment"][];
            /** @description From the first of these deployments to the last. */
            range: components["schemas"]["Coverage"];
            service: string;
            /** Format: int64 */
            step_seconds: number;
            /** @description The start of each step. */
            times: number[];
            type: string;
            unit: components["schemas"]["Unit"];
            warnings: string[];
        };
        Diff: components["schemas"]["Comparison"] & {
            frames: components["schemas"]["FrameName"][];
            nodes: components["schemas"]["DiffNodes"];
            scales: components["schemas"]["DiffScales"];
        };
        /** @enum {string} */
        DiffColoring: "significant" | "all";
        /** @enum {string} */
        DiffFormat: "json" | "folded" | "svg";
        /**
         * @description Columns of equal length, in pre-order with siblings sorted by name. Node 0 is the root. Weights are
         *     exact sums, for snapshot types too; a node's change is `target - base * scale`.
         */
        DiffNodes: {
            base: number[];
            base_samples: number[];
            base_self: number[];
            /** @description The weight of the children that were left out. */
            base_trimmed: number[];
            /** @description Whether it is a function that changed, not just a caller or callee of one. */
            blamed: boolean[];
            /** @description An index into `frames`. */
            frame: number[];
            parent: number[];
            /** @description Whether it changed beyond noise, after allowing for traffic. */
            significant: boolean[];
            target: number[];
            target_samples: number[];
            target_self: number[];
            target_trimmed: number[];
        };
        /** @description What a base weight is multiplied by before it is set against a target weight, in each view. */
        DiffScales: {
            /**
             * Format: double
             * @description For equal time on one instance.
             */
            absolute: number;
            /**
             * Format: double
             * @description For equal traffic.
             */
            adjusted: number;
            /**
             * Format: double
             * @description For equal totals.
             */
            share: number;
        };
        /**
         * @description What is held equal between the sides: traffic, the total, or time on one instance.
         * @enum {string}
         */
        DiffView: "adjusted" | "share" | "absolute";
        ErrorBody: {
            error: components["schemas"]["ErrorDetail"];
        };
        ErrorDetail: {
            /**
             * @description A stable name for the kind of error: `bad_parameter`, `bad_matchers`, `bad_profile` or `bad_binary` (400),
             *     `unauthorized` (401), `forbidden` or `cross_site` (403), `not_found` (404), `wrong_method` (405), `slow_body`
             *     (408), `key_conflict` or `name_taken` (409), `too_large` (413), `out_of_time`, `answer_too_large` or
             *     `too_many_services` (422), `tls_required` (426), `busy` (429), `damaged` or `internal` (500), `unavailable`
             *     (503), `timeout` (504).
             */
            code: string;
            message: string;
        };
        /** @description A figure with its 95% confidence interval. A null bound is no bound. */
        Estimate: {
            /** Format: double */
            high: number | null;
            /** Format: double */
            low: number | null;
            /** Format: double */
            value: number;
        };
        Finding: components["schemas"]["FindingReport"] & {
            /** Format: int64 */
            began: number;
            id: string;
            /**
             * Format: int64
             * @description The end of the newest profiles in which the cost was still up.
             */
            last_seen: number;
            /**
             * Format: int64
             * @description When the cost returned.
             */
            resolved: number | null;
            service: string;
            state: components["schemas"]["FindingState"];
            type: string;
        };
        /** @description The findings of one type and state that blame a function of one name, such as a library's in many services. */
        FindingGroup: {
            /** @description Places in `findings`, the largest rise first. */
            findings: number[];
            /**
             * Format: double
             * @description Of all of them together.
             */
            rise: number;
            service_count: number;
        };
        FindingLabel: {
            name: string;
            value: string;
        };
        FindingList: {
            findings: components["schemas"]["Finding"][];
            /** @description With those beyond the limit. */
            group_count: number;
            /** @description Open ones first. Types take turns, each with its largest rise first. */
            groups: components["schemas"]["FindingGroup"][];
        };
        /** @description Costs are of all instances together, at the load that the service has had since the finding began. */
        FindingReport: {
            /** Format: double */
            before: number;
            /** @description Such as `cores` or `bytes`. */
            cost_unit: string;
            /** @description The one to blame. */
            function: string;
            /** @description Whether the costs are its total and not its self. */
            includes_callees: boolean;
            kind: components["schemas"]["FrameKind"];
            label: components["schemas"]["FindingLabel"] | null;
            module: string;
            /** @description The web page's parameters that compare before and after, zoomed to the function. */
            page: {
                [key: string]: string;
            };
            /** @description From the root, through the caller under which it rose most. */
            path: string[];
            /** Format: double */
            rise: number;
            /** Format: double */
            rise_high: number;
            /**
             * Format: double
             * @description The 95% interval of the rise.
             */
            rise_low: number;
            shape: components["schemas"]["FindingShape"];
            /**
             * Format: double
             * @description The rise as a part of what the service costs.
             */
            share_percent: number;
        };
        /** @enum {string} */
        FindingShape: "jump" | "growth";
        /** @enum {string} */
        FindingState: "open" | "resolved" | "dismissed";
        FlameGraph: components["schemas"]["Summary"] & {
            frames: components["schemas"]["FrameName"][];
            matched: components["schemas"]["Total"] | null;
            nodes: components["schemas"]["FlameNodes"];
        };
        /** @enum {string} */
        FlameGraphFormat: "json" | "folded" | "svg" | "pprof" | "speedscope";
        /** @description Columns of equal length, in pre-order with siblings sorted by name. Node 0 is the root. */
        FlameNodes: {
            /** @description An index into `frames`. */
            frame: number[];
            parent: number[];
            /** @description Of the total. */
            samples: number[];
            /** @description Of the stacks that end at the node. Inverted stacks end at their root frame. */
            self: number[];
            total: number[];
            /** @description The weight of the children that were left out. */
            trimmed: number[];
        };
        Fleet: {
            /**
             * Format: double
             * @description The sum of the services' costs.
             */
            cost: number;
            cost_unit: string;
            range: components["schemas"]["Coverage"];
            /**
             * Format: int64
             * @description The length of the range, up to now.
             */
            seconds: number;
            /** @description Costliest first. */
            services: components["schemas"]["FleetService"][];
            /** Format: int64 */
            step_seconds: number;
            /** @description The start of each step. */
            times: number[];
            type: string;
            unit: components["schemas"]["Unit"];
            warnings: string[];
        };
        /** @description A function is known by its name, so a library that is linked into many binaries adds up. */
        FleetFunction: {
            kind: components["schemas"]["FrameKind"];
            /** @description Empty where it differs between services. */
            module: string;
            name: string;
            /** @description Only where there is no module, and the name tells it. */
            package?: string;
            self: number;
            /** Format: double */
            self_cost: number;
            /**
             * Format: double
             * @description Of the whole fleet.
             */
            self_percent: number;
            service_count: number;
            /** @description The ten in which it costs most. */
            services: components["schemas"]["FleetShare"][];
            total: number;
            /** Format: double */
            total_cost: number;
            /** Format: double */
            total_percent: number;
        };
        /** @enum {string} */
        FleetGrouping: "function" | "module" | "package";
        FleetService: {
            comparison: components["schemas"]["VerdictSummary"] | null;
            /**
             * Format: double
             * @description The service's `rate`, as every other route gives it for this range.
             */
            cost: number;
            /** @description What `cost` is a mean over: the range, less the last seconds that cannot have arrived yet. */
            cost_range: components["schemas"]["TimeRange"];
            hosts: number;
            /** Format: int64 */
            last_seen: number;
            name: string;
            /** @description The version before it. Where there is one and `comparison` is null, the verdict is still to come. */
            previous_version: string | null;
            sources: components["schemas"]["Sources"];
            /** @description The cost at each of `times`; null where it cannot have arrived yet. */
            sparkline: (number | null)[];
            /** @description The newest version that still runs. */
            version: string | null;
        };
        FleetShare: {
            name: string;
            /** Format: double */
            self_cost: number;
            /** Format: double */
            total_cost: number;
        };
        FleetTop: {
            /**
             * Format: double
             * @description Of the whole fleet.
             */
            cost: number;
            cost_unit: string;
            /** @description Costliest first. */
            functions: components["schemas"]["FleetFunction"][];
            range: components["schemas"]["Coverage"];
            /**
             * Format: int64
             * @description The length of the range, up to now. Costs are means over it.
             */
            seconds: number;
            type: string;
            unit: components["schemas"]["Unit"];
            warnings: string[];
        };
        /** @enum {string} */
        FrameKind: "function" | "kernel" | "jit" | "unnamed" | "thread" | "marker";
        FrameName: {
            kind: components["schemas"]["FrameKind"];
            module: string;
            name: string;
            /** @description Only where there is no module, and the name tells it. */
            package?: string;
        };
        /** @description One function's cost on both sides. No stack counts towards two significant changes, so they add up. */
        FunctionChange: {
            /** Format: double */
            base: number;
            /** Format: int64 */
            base_samples: number | null;
            /** @description `target` less `expected`. */
            change: components["schemas"]["Estimate"];
            change_percent: components["schemas"]["Estimate"] | null;
            /** @description The function that this one replaces, or that its cost moved to or from. */
            counterpart: string | null;
            /**
             * Format: double
             * @description What the base would cost under the target's load.
             */
            expected: number;
            kind: components["schemas"]["FrameKind"];
            module: string;
            name: string;
            /** @description The call path, root first, on which it changed most. */
            path: string[];
            presence: components["schemas"]["Presence"];
            scope: components["schemas"]["ChangeScope"];
            /**
             * Format: double
             * @description The change as a percent of the whole service.
             */
            service_percent: number;
            /** @description Whether it takes `module` to tell it from another function of the same name. */
            shares_name: boolean;
            /**
             * @description Whether it changed beyond noise, and more than the other functions did. Between two single profiles that
             *     is not enough for a verdict.
             */
            significant: boolean;
            /** Format: double */
            target: number;
            /** Format: int64 */
            target_samples: number | null;
            verdict: components["schemas"]["FunctionVerdict"];
        };
        /** @enum {string} */
        FunctionVerdict: "regressed" | "improved" | "unchanged" | "inconclusive" | "moved";
        /** @description What a token allows. */
        Grant: {
            name: string;
            scopes: components["schemas"]["TokenScope"][];
            /** @description Null for every service. */
            services?: string[] | null;
        };
        /**
         * @description What one bar of a graph stands for.
         * @enum {string}
         */
        Grouping: "function" | "module" | "package" | "process";
        GrownFunction: {
            /** Format: double */
            after: number;
            /** Format: double */
            before: number;
            kind: components["schemas"]["FrameKind"];
            /** @description Empty where it differs between services. */
            module: string;
            /** @description Its costs in the service in which it grew most. */
            mostly_in: components["schemas"]["GrownService"];
            name: string;
            service_count: number;
        };
        GrownService: {
            /** Format: double */
            after: number;
            /** Format: double */
            before: number;
            /**
             * Format: int64
             * @description The start of the later day, in UTC.
             */
            day: number;
            name: string;
        };
        Growth: {
            cost_unit: string;
            /** @description By name, over the services in which it is among the 50 whose self cost changed most. */
            functions: components["schemas"]["GrownFunction"][];
            /** @description How many services had profiles on both days. */
            service_count: number;
            /** @description Those that grew, the most first. */
            services: components["schemas"]["GrownService"][];
            type: string;
        };
        HostCapture: {
            /**
             * Format: int32
             * @description What the host's limits leave of the order's, in hertz. Null where the host has not said.
             */
            frequency: number | null;
            host: string;
            message: string;
            /** Format: double */
            progress: number;
            /** Format: int32 */
            samples: number;
            /**
             * Format: int32
             * @description Likewise.
             */
            seconds: number | null;
            state: components["schemas"]["HostState"];
        };
        /** @enum {string} */
        HostState: "waiting" | "running" | "done" | "refused" | "failed" | "unanswered";
        /**
         * @description What becomes of a call that the compiler inlined.
         * @enum {string}
         */
        Inlined: "show" | "fold";
        Label: {
            /** @description Whether it tells replicas apart. */
            instance: boolean;
            name: string;
            /** @description Whether there are more values than these. */
            truncated: boolean;
            values: string[];
        };
        LabelCost: {
            /**
             * Format: double
             * @description Its part of `rate`, in that one's unit.
             */
            cost: number | null;
            samples: number;
            /** @description Null for the profiles that lack the label. */
            value: string | null;
            weight: number;
        };
        LabelCosts: components["schemas"]["Summary"] & {
            label: string;
            /** @description Of the values beyond the limit. */
            other_weight: number;
            /** @description Heaviest first. */
            values: components["schemas"]["LabelCost"][];
        };
        LabelList: {
            labels: components["schemas"]["Label"][];
            range: components["schemas"]["Coverage"];
        };
        /** @enum {string} */
        Lack: "samples" | "addresses" | "names" | "code" | "lines" | "sources" | "compiled_sources";
        ListedSpan: {
            /**
             * Format: int64
             * @description The start of the first profile that holds it.
             */
            from: number;
            labels: {
                [key: string]: string;
            };
            samples: number;
            span: string | null;
            /**
             * Format: int64
             * @description The end of the last.
             */
            to: number;
            trace: string | null;
            /** @description In the tracing system. Null without `--trace-url`, and where that needs an id which the samples lack. */
            url: string | null;
            /** @description With `function`, of the stacks that pass through it. */
            weight: number;
            /** @description Of all the span's stacks in the range. */
            whole_weight: number;
        };
        Missing: {
            /** @description Of the files that would help. */
            build_id: string | null;
            message: string;
            what: components["schemas"]["Lack"];
        };
        NewToken: {
            /** @description The secret. It is not stored, so this is the only time that it is shown. */
            token: string;
        };
        /** @enum {string} */
        OfferAnswer: "send" | "stored" | "later";
        OfferReply: {
            answer: components["schemas"]["OfferAnswer"];
        };
        PartSpace: {
            /**
             * Format: int64
             * @description The stored values, plus 100 bytes a row for its header and index entry.
             */
            bytes: number;
            name: string;
            /** Format: int64 */
            rows: number;
        };
        /** @description Weight per request, in the unit of the profile's type. */
        PerRequest: {
            /** Format: double */
            base: number;
            /** Format: double */
            change_percent: number;
            /** Format: double */
            target: number;
        };
        /** @enum {string} */
        Presence: "both" | "new" | "gone";
        /** @description The answer of the route `price`. */
        Price: {
            core: components["schemas"]["CorePrice"] | null;
        };
        /** @description Sums over the profiles of an answer. `docs/api.md` explains them. */
        QualityReport: {
            charged_ns: number;
            charged_weight: number;
            duration_ms: number;
            estimated_weight: number;
            hosts: number;
            lost_samples: number;
            other_weight: number;
            profiles: number;
            statement: string;
            thinned_weight: number;
            throttles: number;
            truncated_weight: number;
            unnamed_weight: number;
        };
        Rate: {
            /**
             * Format: double
             * @description Multiply a weight of this answer by it for that weight's part of `value`.
             */
            per_weight: number;
            /** @description What it is a mean over: the answer's range, less the last seconds that cannot have arrived yet. */
            range: components["schemas"]["TimeRange"];
            /** @description Such as `cores` or `bytes/s`. */
            unit: string;
            /**
             * Format: double
             * @description For a snapshot type, what the instances held together.
             */
            value: number;
            /** @description Whether it is a mean over the time in which the profiles ran instead, as for a capture or a dropped file. */
            while_running: boolean;
        };
        /** @enum {string} */
        RateUnit: "cpus_utilized" | "per_cpu_second" | "ghz" | "per_cycle" | "percent_of_branches" | "percent_of_cache_references" | "percent_of_cycles";
        RetentionStatus: {
            /** Format: int64 */
            keep_seconds: number;
            /**
             * Format: int64
             * @description The oldest time that is answered at this resolution.
             */
            oldest: number;
            /** Format: int64 */
            resolution_seconds: number;
        };
        Service: {
            /**
             * Format: int64
             * @description The start of its oldest 10-second bucket.
             */
            first_seen: number;
            /**
             * Format: int64
             * @description The end of its newest.
             */
            last_seen: number;
            name: string;
            types: components["schemas"]["ServiceType"][];
        };
        Services: {
            range: components["schemas"]["TimeRange"];
            services: components["schemas"]["Service"][];
        };
        ServiceSpace: {
            /** Format: int64 */
            bytes: number;
            name: string;
            /** @description The inbox, each tier of rollups, the spans, the dictionaries and the series. */
            parts: components["schemas"]["PartSpace"][];
        };
        ServiceType: {
            name: string;
            unit: components["schemas"]["Unit"];
        };
        Session: {
            grant: components["schemas"]["Grant"] | null;
        };
        SignIn: {
            token: string;
        };
        SourcePlace: {
            file: string;
            function: string;
            /** Format: int32 */
            line: number;
        };
        /** @description The profilers behind an answer, by their `source` label. The empty name stands for no label. */
        Sources: {
            counted: string[];
            /** @description Those that are not counted at times when another measured the same instances. */
            left_out: string[];
        };
        SpanList: components["schemas"]["Summary"] & {
            /** @description Heaviest first. */
            spans: components["schemas"]["ListedSpan"][];
        };
        Status: {
            backlog: components["schemas"]["Backlog"];
            /**
             * Format: int64
             * @description What Postgres has on disk for this database, with indexes and free space. Under Citus, the
             *     coordinator's alone.
             */
            database_bytes: number;
            retention: components["schemas"]["RetentionStatus"][];
            /** @description Largest first. */
            services: components["schemas"]["ServiceSpace"][];
        };
        Summary: {
            aggregation: components["schemas"]["Aggregation"];
            nearest: components["schemas"]["TimeRange"] | null;
            quality: components["schemas"]["QualityReport"];
            range: components["schemas"]["Coverage"];
            rate: components["schemas"]["Rate"] | null;
            sources: components["schemas"]["Sources"];
            total: components["schemas"]["Total"];
            type: string;
            unit: components["schemas"]["Unit"];
            warnings: string[];
        };
        /**
         * @description How much a file tells about its functions. Each includes those before it.
         * @enum {string}
         */
        SymbolLevel: "none" | "stripped" | "names" | "lines";
        Timeline: components["schemas"]["Summary"] & {
            /** @description Of each series' `rates`, such as `cores` or `bytes/s`. */
            rate_unit: string;
            /** @description Heaviest first. */
            series: components["schemas"]["TimelineSeries"][];
            /** Format: int64 */
            step_seconds: number;
            /** @description The start of each step. The range may cut the first and the last. */
            times: number[];
        };
        TimelineSeries: {
            /** @description Whether this is the sum of the values beyond the limit. */
            other: boolean;
            /**
             * @description What to draw: the mean rate in each step, with each profile spread over its own window. Null
             *     where no profile covers the step, and after the end of `rate.range`.
             */
            rates: (number | null)[];
            samples: number[];
            /** @description Null where the timeline is not split, for series that lack the label, and for `other`. */
            value: string | null;
            /**
             * @description Of the profiles that start in each step, so they add up to the total. For a snapshot type, what
             *     the instances held together.
             */
            weights: number[];
        };
        /** @description `[from, to)` in Unix seconds. */
        TimeRange: {
            /** Format: int64 */
            from: number;
            /** Format: int64 */
            to: number;
        };
        /** @description A token that is not revoked. */
        Token: {
            /** Format: int64 */
            created_at: number;
            grant: components["schemas"]["Grant"];
        };
        Tokens: {
            tokens: components["schemas"]["Token"][];
        };
        /** @enum {string} */
        TokenScope: "ingest" | "read" | "admin";
        Top: components["schemas"]["Summary"] & {
            functions: components["schemas"]["TopFunction"][];
        };
        TopFunction: components["schemas"]["FrameName"] & {
            /** @description The weight of the stacks that end in it. */
            self: number;
            /**
             * Format: double
             * @description Its part of `rate`, in that one's unit: for `cpu`, cores.
             */
            self_cost: number | null;
            self_samples: number;
            /** @description The weight of the stacks that pass through it. */
            total: number;
            /** Format: double */
            total_cost: number | null;
            total_samples: number;
        };
        /**
         * @description Which of a function's costs ranks it.
         * @enum {string}
         */
        TopOrder: "self" | "total";
        Total: {
            /** @description Null where the input gave weights alone. */
            samples: number | null;
            weight: number;
        };
        /** @enum {string} */
        Unit: "nanoseconds" | "bytes" | "count" | "millionths";
        UnnamedModule: {
            /** @description Null where the frames have none, so that no upload can name them. */
            build_id: string | null;
            module: string;
            /** @description The weight of the stacks that end in one of its unnamed frames. */
            self: number;
            /** @description Some of those in which it runs. */
            services: string[];
            /** @description The weight of the stacks that pass through one. */
            total: number;
        };
        UnnamedModules: {
            /** @description Heaviest self first. */
            modules: components["schemas"]["UnnamedModule"][];
            range: components["schemas"]["TimeRange"];
            type: string;
            unit: components["schemas"]["Unit"];
            /** @description Of all stacks, named or not. */
            weight: number;
        };
        UploadedProfile: {
            range: components["schemas"]["TimeRange"] | null;
            /** @description Null where the input does not say. */
            samples: number | null;
            type: string;
            unit: components["schemas"]["Unit"];
            weight: number;
        };
        UploadReply: {
            /** @description One for each type, summed over sample labels. */
            profiles: components["schemas"]["UploadedProfile"][];
            range: components["schemas"]["TimeRange"] | null;
            warnings: string[];
        };
        /** @enum {string} */
        Verdict: "regressed" | "improved" | "unchanged" | "inconclusive";
        /** @description A deployment against the one before, in short. `compare` has the rest. */
        VerdictSummary: {
            /** @description The time over which each was read. */
            base_range: components["schemas"]["TimeRange"];
            base_version: string;
            /** Format: double */
            blamed_percent: number;
            /** @description Whether the target still runs, so that more is yet to be known. Late data can change any verdict. */
            can_change: boolean;
            change: components["schemas"]["Estimate"] | null;
            change_percent: components["schemas"]["Estimate"] | null;
            /** @description The function that did most to make it regress or improve. */
            function: string | null;
            sentence: string;
            target_range: components["schemas"]["TimeRange"];
            target_version: string;
            verdict: components["schemas"]["Verdict"];
        };
    };
    responses: never;
    parameters: never;
    requestBodies: never;
    headers: never;
    pathItems: never;
}
export type $defs = Record<string, never>;
export interface operations {
    annotate: {
        parameters: {
            query: {
                /** @description The build to show; by default, the one in which the function weighs most. */
                build_id?: string;
                /** @description With `csv`, the list `lines` as a table. */
                format?: "json" | "csv";
                /** @description RFC 3339, Unix seconds, `now` or `now-1h`. An hour before `to` by default. */
                from?: string;
                /** @description Its name, as `top` gives it. */
                function: string;
                /** @description Prometheus label matchers: `{version="1.4",host=~"web-.*"}`. */
                match?: string;
                /** @description The module of `function`; by default, the one in which it weighs most. */
                module?: string;
                /** @description Only the stacks that have this root frame: the name of a process or thread. */
                process?: string;
                service: string;
                /** @description Only the samples of this span, by its id in hexadecimal. Several are joined by commas. */
                span?: string;
                /** @description For CSV: another of the answer's lists. */
                table?: "lines" | "instructions";
                /** @description The end, which is not included; `now` by default. */
                to?: string;
                /** @description Only the samples of this trace, likewise. Beside `span` it is passed over, since many samples name no trace. */
                trace?: string;
                /** @description What the weight measures; `cpu` by default. */
                type?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["AnnotatedFunction"];
                    "text/csv": string;
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    list_captures: {
        parameters: {
            query?: {
                /** @description With `csv`, the list `captures` as a table. */
                format?: "json" | "csv";
                id?: string;
                /** @description How many, 50 by default. */
                limit?: number;
                service?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["CaptureList"];
                    "text/csv": string;
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    start_capture: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["CaptureRequest"];
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Capture"];
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    delete_capture: {
        parameters: {
            query: {
                /** @description The capture's. */
                id: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    capture_orders: {
        parameters: {
            query: {
                host: string;
                /** @description The ids of the orders that the collector has had, with commas between. */
                known?: string;
                /** @description How many seconds to wait for an order, up to 55. */
                wait: number;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["CaptureOrders"];
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    upload_capture: {
        parameters: {
            query: {
                /** @description The capture's. */
                id: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/octet-stream": string;
            };
        };
        responses: {
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    report_capture: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["CaptureReport"];
            };
        };
        responses: {
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    collectors: {
        parameters: {
            query?: {
                /** @description With `csv`, the list `collectors` as a table. */
                format?: "json" | "csv";
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Collectors"];
                    "text/csv": string;
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    compare: {
        parameters: {
            query: {
                /** @description Matchers that the base has beside `match`. */
                base?: string;
                /** @description Instead of `from`, for the base. */
                base_from?: string;
                /** @description How many requests the base served. With `target_requests`, tells traffic from a slowdown of everything. */
                base_requests?: number;
                base_to?: string;
                /** @description A deployment; the server chooses the time. By default the one before the target. */
                base_version?: string;
                /** @description With `csv`, the list `functions` as a table. */
                format?: "json" | "csv";
                /** @description RFC 3339, Unix seconds, `now` or `now-1h`. An hour before `to` by default. */
                from?: string;
                /** @description How many functions, 50 by default. */
                limit?: number;
                load?: components["schemas"]["ComparedLoad"];
                /** @description Prometheus label matchers: `{version="1.4",host=~"web-.*"}`. */
                match?: string;
                service: string;
                /** @description Matchers that the target has beside `match`. */
                target?: string;
                target_from?: string;
                target_requests?: number;
                target_to?: string;
                /** @description By default the newest, unless the sides are given by matchers or times. */
                target_version?: string;
                /** @description The end, which is not included; `now` by default. */
                to?: string;
                /** @description "Unchanged" means that the cost is known to within this many percent, 5 by default. */
                tolerance?: number;
                /** @description What the weight measures; `cpu` by default. */
                type?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Comparison"];
                    "text/csv": string;
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    counters: {
        parameters: {
            query: {
                /** @description With `csv`, the list `readings` as a table. */
                format?: "json" | "csv";
                /** @description RFC 3339, Unix seconds, `now` or `now-1h`. An hour before `to` by default. */
                from?: string;
                /** @description Prometheus label matchers: `{version="1.4",host=~"web-.*"}`. */
                match?: string;
                service: string;
                /**
                 * @description Seconds, or a duration such as `5m`. It is raised to what the data allows; by default there are up
                 *     to 400 steps.
                 */
                step?: string;
                /** @description For CSV: another of the answer's lists. */
                table?: "readings" | "series";
                /** @description The end, which is not included; `now` by default. */
                to?: string;
                /** @description What the weight measures; `cpu` by default. */
                type?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["CounterTimeline"];
                    "text/csv": string;
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    deployments: {
        parameters: {
            query: {
                /** @description How many of the newest to compare with the one before, 5 by default. With 0, no stacks are read. */
                compare?: number;
                /** @description With `csv`, the list `deployments` as a table. */
                format?: "json" | "csv";
                /** @description RFC 3339, Unix seconds, `now` or `now-1h`. An hour before `to` by default. */
                from?: string;
                /** @description How many of the newest to list, 20 by default. */
                limit?: number;
                /** @description Prometheus label matchers: `{version="1.4",host=~"web-.*"}`. */
                match?: string;
                service: string;
                /** @description The end, which is not included; `now` by default. */
                to?: string;
                /** @description What the weight measures; `cpu` by default. */
                type?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Deployments"];
                    "text/csv": string;
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    diff: {
        parameters: {
            query: {
                /** @description Matchers that the base has beside `match`. */
                base?: string;
                /** @description Instead of `from`, for the base. */
                base_from?: string;
                /** @description How many requests the base served. With `target_requests`, tells traffic from a slowdown of everything. */
                base_requests?: number;
                base_to?: string;
                /** @description A deployment; the server chooses the time. By default the one before the target. */
                base_version?: string;
                /** @description Show a function that calls itself as one frame. */
                collapse_recursion?: boolean;
                /** @description For SVG. */
                color?: components["schemas"]["DiffColoring"];
                /**
                 * @description Only the stacks that begin with this path, `a;b;c`, in which a name's own `;` is a `:`. The page
                 *     writes a long path as `digests:` and six characters for each name.
                 */
                focus?: string;
                /** @description The modules that steps of `focus` are in, such as `2@libc.so.6;5@shop`. The root frame is step 0. */
                focus_modules?: string;
                format?: components["schemas"]["DiffFormat"];
                /** @description RFC 3339, Unix seconds, `now` or `now-1h`. An hour before `to` by default. */
                from?: string;
                /** @description Only the stacks that pass through the function of this name. */
                function?: string;
                /** @description What one node stands for. */
                group?: components["schemas"]["Grouping"];
                /** @description With `fold`, a call that was inlined is part of its caller. */
                inlined?: components["schemas"]["Inlined"];
                /** @description Leaves first. With `function`, its callers rather than its callees. */
                invert?: boolean;
                /** @description How many functions, 50 by default. */
                limit?: number;
                load?: components["schemas"]["ComparedLoad"];
                /** @description Prometheus label matchers: `{version="1.4",host=~"web-.*"}`. */
                match?: string;
                /** @description For JSON and SVG: how many of the heaviest nodes to keep, 8192 by default. */
                max_nodes?: number;
                /** @description The module of `function`; any by default. */
                module?: string;
                service: string;
                /** @description Matchers that the target has beside `match`. */
                target?: string;
                target_from?: string;
                target_requests?: number;
                target_to?: string;
                /** @description By default the newest, unless the sides are given by matchers or times. */
                target_version?: string;
                /** @description The end, which is not included; `now` by default. */
                to?: string;
                /** @description "Unchanged" means that the cost is known to within this many percent, 5 by default. */
                tolerance?: number;
                /** @description What the weight measures; `cpu` by default. */
                type?: string;
                /** @description For SVG. JSON has the scales of all views. */
                view?: components["schemas"]["DiffView"];
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Diff"];
                    "image/svg+xml": string;
                    "text/plain": string;
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    findings: {
        parameters: {
            query?: {
                /** @description With `csv`, the list `findings` as a table. */
                format?: "json" | "csv";
                /** @description RFC 3339, Unix seconds, `now` or `now-1h`. An hour before `to` by default. */
                from?: string;
                /** @description How many groups, 100 by default. */
                limit?: number;
                /** @description All by default. */
                service?: string;
                /** @description All by default. */
                state?: "open" | "resolved" | "dismissed";
                /** @description The end, which is not included; `now` by default. */
                to?: string;
                /** @description All by default. */
                type?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FindingList"];
                    "text/csv": string;
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    dismiss: {
        parameters: {
            query: {
                /** @description A finding's. It may be repeated. */
                id: string[];
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    restore: {
        parameters: {
            query: {
                /** @description A finding's. It may be repeated. */
                id: string[];
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    flamegraph: {
        parameters: {
            query: {
                /** @description Show a function that calls itself as one frame. */
                collapse_recursion?: boolean;
                /**
                 * @description Only the stacks that begin with this path, `a;b;c`, in which a name's own `;` is a `:`. The page
                 *     writes a long path as `digests:` and six characters for each name.
                 */
                focus?: string;
                /** @description The modules that steps of `focus` are in, such as `2@libc.so.6;5@shop`. The root frame is step 0. */
                focus_modules?: string;
                format?: components["schemas"]["FlameGraphFormat"];
                /** @description RFC 3339, Unix seconds, `now` or `now-1h`. An hour before `to` by default. */
                from?: string;
                /** @description Only the stacks that pass through the function of this name. */
                function?: string;
                /** @description What one node stands for. */
                group?: components["schemas"]["Grouping"];
                /** @description With `fold`, a call that was inlined is part of its caller. */
                inlined?: components["schemas"]["Inlined"];
                /** @description Leaves first. With `function`, its callers rather than its callees. */
                invert?: boolean;
                /** @description Prometheus label matchers: `{version="1.4",host=~"web-.*"}`. */
                match?: string;
                /** @description For JSON: how many of the heaviest nodes to keep, 8192 by default. */
                max_nodes?: number;
                /** @description The module of `function`; any by default. */
                module?: string;
                /**
                 * @description With `search`: the tree has only those stacks, each up to its first match. If they take more than
                 *     `max_nodes`, they are a sample, and `quality.thinned_weight` says so.
                 */
                only_matches?: boolean;
                /** @description For JSON: a regular expression. `matched` sums the stacks with a name that it finds, trimmed or not. */
                search?: string;
                service: string;
                /** @description Only the samples of this span, by its id in hexadecimal. Several are joined by commas. */
                span?: string;
                /** @description The end, which is not included; `now` by default. */
                to?: string;
                /** @description Only the samples of this trace, likewise. Beside `span` it is passed over, since many samples name no trace. */
                trace?: string;
                /** @description What the weight measures; `cpu` by default. */
                type?: string;
                /** @description For folded stacks: start with a line that states the type and its unit, which an upload reads. */
                type_header?: boolean;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FlameGraph"];
                    "application/octet-stream": string;
                    "image/svg+xml": string;
                    "text/plain": string;
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    fleet: {
        parameters: {
            query?: {
                /** @description With `csv`, the list `services` as a table. */
                format?: "json" | "csv";
                /** @description RFC 3339, Unix seconds, `now` or `now-1h`. An hour before `to` by default. */
                from?: string;
                /** @description Prometheus label matchers, applied to every service. */
                match?: string;
                /** @description The end, which is not included; `now` by default. */
                to?: string;
                /** @description What the weight measures; `cpu` by default. */
                type?: string;
                /** @description Whether to give the verdict on each service's current version; true by default. */
                verdicts?: boolean;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Fleet"];
                    "text/csv": string;
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    growth: {
        parameters: {
            query?: {
                /** @description With `csv`, the list `functions` as a table. */
                format?: "json" | "csv";
                /** @description How many services and how many functions, 20 by default. */
                limit?: number;
                /** @description For CSV: another of the answer's lists. */
                table?: "functions" | "services";
                /** @description What the weight measures; `cpu` by default. */
                type?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Growth"];
                    "text/csv": string;
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    fleet_top: {
        parameters: {
            query?: {
                /** @description With `csv`, the list `functions` as a table. */
                format?: "json" | "csv";
                /** @description RFC 3339, Unix seconds, `now` or `now-1h`. An hour before `to` by default. */
                from?: string;
                group?: components["schemas"]["FleetGrouping"];
                /** @description How many, 50 by default. */
                limit?: number;
                /** @description Prometheus label matchers, applied to every service. */
                match?: string;
                order?: components["schemas"]["TopOrder"];
                /** @description The end, which is not included; `now` by default. */
                to?: string;
                /** @description What the weight measures; `cpu` by default. */
                type?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FleetTop"];
                    "text/csv": string;
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    labels: {
        parameters: {
            query: {
                /** @description With `csv`, the list `labels` as a table. */
                format?: "json" | "csv";
                /** @description RFC 3339, Unix seconds, `now` or `now-1h`. An hour before `to` by default. */
                from?: string;
                /** @description How many values of each label, 1000 by default. */
                limit?: number;
                /** @description Prometheus label matchers: `{version="1.4",host=~"web-.*"}`. */
                match?: string;
                service: string;
                /** @description Only the samples of this span, by its id in hexadecimal. Several are joined by commas. */
                span?: string;
                /** @description The end, which is not included; `now` by default. */
                to?: string;
                /** @description Only the samples of this trace, likewise. Beside `span` it is passed over, since many samples name no trace. */
                trace?: string;
                /** @description What the weight measures; `cpu` by default. */
                type?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["LabelList"];
                    "text/csv": string;
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    price: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Price"];
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    upload: {
        parameters: {
            query?: {
                /** @description Recognised by content if left out. */
                format?: string;
                /** @description When the profile starts. By default the file's own time if that is within retention, else now. */
                from?: string;
                /** @description `NAME=VALUE`; repeat it for more. */
                label?: string[];
                /** @description The values are sample counts at this many hertz. */
                rate?: number;
                /** @description Needed for a file; a collector's upload names its own services, which this replaces. */
                service?: string;
                to?: string;
                /** @description What the file's values measure. With `cpu`, they are nanoseconds unless `unit` or `rate` says otherwise. */
                type?: string;
                /** @description The unit of the file's values. */
                unit?: string;
            };
            header?: {
                /** @description A repeat of the request with this key counts once, whichever token sends it */
                "Idempotency-Key"?: string | null;
            };
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/octet-stream": string;
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["UploadReply"];
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    services: {
        parameters: {
            query?: {
                /** @description With `csv`, the list `services` as a table. */
                format?: "json" | "csv";
                /** @description RFC 3339, Unix seconds, `now` or `now-1h`. An hour before `to` by default. */
                from?: string;
                /** @description The end, which is not included; `now` by default. */
                to?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Services"];
                    "text/csv": string;
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    delete_service: {
        parameters: {
            query: {
                service: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    session: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Session"];
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    sign_in: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["SignIn"];
            };
        };
        responses: {
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    sign_out: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    spans: {
        parameters: {
            query: {
                /** @description With `csv`, the list `spans` as a table. */
                format?: "json" | "csv";
                /** @description RFC 3339, Unix seconds, `now` or `now-1h`. An hour before `to` by default. */
                from?: string;
                /** @description Only the stacks that pass through the function of this name. */
                function?: string;
                /** @description How many spans, 20 by default. */
                limit?: number;
                /** @description Prometheus label matchers: `{version="1.4",host=~"web-.*"}`. */
                match?: string;
                /** @description The module of `function`; any by default. */
                module?: string;
                service: string;
                /** @description Only the samples of this span, by its id in hexadecimal. Several are joined by commas. */
                span?: string;
                /** @description The end, which is not included; `now` by default. */
                to?: string;
                /** @description Only the samples of this trace, likewise. Beside `span` it is passed over, since many samples name no trace. */
                trace?: string;
                /** @description What the weight measures; `cpu` by default. */
                type?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["SpanList"];
                    "text/csv": string;
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    status: {
        parameters: {
            query?: {
                /** @description With `csv`, the list `services` as a table. */
                format?: "json" | "csv";
                /** @description For CSV: another of the answer's lists. */
                table?: "services" | "retention";
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Status"];
                    "text/csv": string;
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    symbols: {
        parameters: {
            query?: {
                /** @description With `csv`, the list `builds` as a table. */
                format?: "json" | "csv";
                /** @description How many, 100 by default. */
                limit?: number;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Builds"];
                    "text/csv": string;
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    upload_symbols: {
        parameters: {
            query?: {
                /** @description The file's name, for the list of builds. */
                name?: string;
                /** @description A service that the upload is for; repeat it for more. By default a limited token's own, else all that run the build. */
                only_for?: string[];
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/octet-stream": string;
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["AddedBuild"];
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    delete_symbols: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                build_id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    offer_symbols: {
        parameters: {
            query: {
                /** @description The file's length. */
                bytes?: number;
                /** @description Whether the file has the instructions. */
                has_code: boolean;
                symbols: "none" | "stripped" | "names" | "lines";
            };
            header?: never;
            path: {
                build_id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["OfferReply"];
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    upload_source: {
        parameters: {
            query: {
                /** @description Whether the file was changed after the binary was built. Annotations then say that lines may have moved. */
                is_newer?: boolean;
                /** @description A service that the upload is for; repeat it for more. By default a limited token's own, else all that run the build. */
                only_for?: string[];
                /** @description One of the `files` that the build's upload was answered with. */
                path: string;
            };
            header?: never;
            path: {
                build_id: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "text/plain": string;
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["BuildReceipt"];
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    missing_symbols: {
        parameters: {
            query?: {
                /** @description With `csv`, the list `modules` as a table. */
                format?: "json" | "csv";
                /** @description RFC 3339, Unix seconds, `now` or `now-1h`. An hour before `to` by default. */
                from?: string;
                /** @description How many, 100 by default. */
                limit?: number;
                /** @description Prometheus label matchers. */
                match?: string;
                /** @description All of them by default. */
                service?: string;
                /** @description The end, which is not included; `now` by default. */
                to?: string;
                /** @description What the weight measures; `cpu` by default. */
                type?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["UnnamedModules"];
                    "text/csv": string;
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    timeline: {
        parameters: {
            query: {
                /** @description A label, each value of which gets a series. */
                by?: string;
                /** @description With `csv`, the list `series` as a table. */
                format?: "json" | "csv";
                /** @description RFC 3339, Unix seconds, `now` or `now-1h`. An hour before `to` by default. */
                from?: string;
                /** @description Only the stacks that pass through the function of this name. */
                function?: string;
                /** @description With `fold`, only the calls of `function` that were not inlined count. */
                inlined?: components["schemas"]["Inlined"];
                /** @description How many values of `by` to show, 10 by default. The rest are summed. */
                limit?: number;
                /** @description Prometheus label matchers: `{version="1.4",host=~"web-.*"}`. */
                match?: string;
                /** @description The module of `function`; any by default. */
                module?: string;
                service: string;
                /** @description Only the samples of this span, by its id in hexadecimal. Several are joined by commas. */
                span?: string;
                /**
                 * @description Seconds, or a duration such as `5m`. It is raised to what the data allows; by default there are up
                 *     to 400 steps.
                 */
                step?: string;
                /** @description The end, which is not included; `now` by default. */
                to?: string;
                /** @description Only the samples of this trace, likewise. Beside `span` it is passed over, since many samples name no trace. */
                trace?: string;
                /** @description What the weight measures; `cpu` by default. */
                type?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Timeline"];
                    "text/csv": string;
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    tokens: {
        parameters: {
            query?: {
                /** @description With `csv`, the list `tokens` as a table. */
                format?: "json" | "csv";
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Tokens"];
                    "text/csv": string;
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    create_token: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["Grant"];
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["NewToken"];
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    revoke_token: {
        parameters: {
            query: {
                name: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    top: {
        parameters: {
            query: {
                /** @description Show a function that calls itself as one frame. */
                collapse_recursion?: boolean;
                /**
                 * @description Only the stacks that begin with this path, `a;b;c`, in which a name's own `;` is a `:`. The page
                 *     writes a long path as `digests:` and six characters for each name.
                 */
                focus?: string;
                /** @description The modules that steps of `focus` are in, such as `2@libc.so.6;5@shop`. The root frame is step 0. */
                focus_modules?: string;
                /** @description With `csv`, the list `functions` as a table. */
                format?: "json" | "csv";
                /** @description RFC 3339, Unix seconds, `now` or `now-1h`. An hour before `to` by default. */
                from?: string;
                /** @description Only the stacks that pass through the function of this name. */
                function?: string;
                /** @description What one node stands for. */
                group?: components["schemas"]["Grouping"];
                /** @description With `fold`, a call that was inlined is part of its caller. */
                inlined?: components["schemas"]["Inlined"];
                /** @description Leaves first. With `function`, its callers rather than its callees. */
                invert?: boolean;
                /** @description How many functions, 100 by default. */
                limit?: number;
                /** @description Prometheus label matchers: `{version="1.4",host=~"web-.*"}`. */
                match?: string;
                /** @description The module of `function`; any by default. */
                module?: string;
                order?: components["schemas"]["TopOrder"];
                service: string;
                /** @description Only the samples of this span, by its id in hexadecimal. Several are joined by commas. */
                span?: string;
                /** @description The end, which is not included; `now` by default. */
                to?: string;
                /** @description Only the samples of this trace, likewise. Beside `span` it is passed over, since many samples name no trace. */
                trace?: string;
                /** @description What the weight measures; `cpu` by default. */
                type?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Top"];
                    "text/csv": string;
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    top_labels: {
        parameters: {
            query: {
                /** @description The label whose values to rank, such as `endpoint`. */
                by: string;
                /** @description With `csv`, the list `values` as a table. */
                format?: "json" | "csv";
                /** @description RFC 3339, Unix seconds, `now` or `now-1h`. An hour before `to` by default. */
                from?: string;
                /** @description Only the stacks that pass through the function of this name. */
                function?: string;
                /** @description How many values, 100 by default. */
                limit?: number;
                /** @description Prometheus label matchers: `{version="1.4",host=~"web-.*"}`. */
                match?: string;
                /** @description The module of `function`; any by default. */
                module?: string;
                service: string;
                /** @description Only the samples of this span, by its id in hexadecimal. Several are joined by commas. */
                span?: string;
                /** @description The end, which is not included; `now` by default. */
                to?: string;
                /** @description Only the samples of this trace, likewise. Beside `span` it is passed over, since many samples name no trace. */
                trace?: string;
                /** @description What the weight measures; `cpu` by default. */
                type?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["LabelCosts"];
                    "text/csv": string;
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorBody"];
                };
            };
        };
    };
    pyroscope_feature_flags: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": Record<string, never>;
                "application/proto": string;
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorDetail"];
                };
            };
        };
    };
    healthz: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "text/plain": string;
                };
            };
        };
    };
    pyroscope_ingest: {
        parameters: {
            query: {
                /** @description `folded` (the default), `lines`, `trie`, `tree`, `speedscope`, `pprof` or `jfr`. */
                format?: string;
                /** @description A Unix time in seconds, milliseconds, microseconds or nanoseconds, `now` or `now-1h`. */
                from?: string;
                /** @description `SERVICE{NAME=VALUE,…}`. For a format with no types of its own, `SERVICE.TYPE{…}`. */
                name: string;
                /** @description In hertz; 100 by default. */
                sampleRate?: string;
                /** @description Becomes the labels `pyroscope_spy` and `source`. */
                spyName?: string;
                until?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/octet-stream": string;
                "multipart/form-data": string;
            };
        };
        responses: {
            /** @description Empty, unless there are warnings */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorDetail"];
                };
            };
        };
    };
    metrics: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "text/plain": string;
                };
            };
        };
    };
    otlp_export_over_grpc: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/grpc": string;
            };
        };
        responses: {
            /** @description The outcome is in `grpc-status` */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
        };
    };
    pyroscope_push: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": Record<string, never>;
                "application/proto": string;
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorDetail"];
                };
            };
        };
    };
    pyroscope_ingest_alias: {
        parameters: {
            query: {
                /** @description `folded` (the default), `lines`, `trie`, `tree`, `speedscope`, `pprof` or `jfr`. */
                format?: string;
                /** @description A Unix time in seconds, milliseconds, microseconds or nanoseconds, `now` or `now-1h`. */
                from?: string;
                /** @description `SERVICE{NAME=VALUE,…}`. For a format with no types of its own, `SERVICE.TYPE{…}`. */
                name: string;
                /** @description In hertz; 100 by default. */
                sampleRate?: string;
                /** @description Becomes the labels `pyroscope_spy` and `source`. */
                spyName?: string;
                until?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorDetail"];
                };
            };
        };
    };
    pyroscope_render: {
        parameters: {
            query: {
                /** @description `avg` for timelines of the mean profile. */
                aggregation?: string;
                /** @description `dot` for a call graph; anything else gives JSON. */
                format?: string;
                /** @description A Unix time, `now` or `now-1h`. An hour before `until` by default. */
                from?: string;
                /** @description A label, whose heaviest values each get a timeline in `groups`. */
                groupBy?: string;
                maxNodes?: number;
                /** @description A type's id and a selector: `process_cpu:cpu:nanoseconds:cpu:nanoseconds{service_name="shop"}`. */
                query: string;
                until?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": Record<string, never>;
                    "text/plain": string;
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorDetail"];
                };
            };
        };
    };
    pyroscope_render_diff: {
        parameters: {
            query: {
                leftFrom?: string;
                leftQuery: string;
                leftUntil?: string;
                maxNodes?: number;
                rightFrom?: string;
                rightQuery: string;
                rightUntil?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": Record<string, never>;
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorDetail"];
                };
            };
        };
    };
    pyroscope_diff: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": Record<string, never>;
                "application/proto": string;
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorDetail"];
                };
            };
        };
    };
    pyroscope_profile_stats: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": Record<string, never>;
                "application/proto": string;
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorDetail"];
                };
            };
        };
    };
    pyroscope_label_names: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": Record<string, never>;
                "application/proto": string;
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorDetail"];
                };
            };
        };
    };
    pyroscope_label_values: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": Record<string, never>;
                "application/proto": string;
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorDetail"];
                };
            };
        };
    };
    pyroscope_profile_types: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": Record<string, never>;
                "application/proto": string;
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorDetail"];
                };
            };
        };
    };
    pyroscope_heatmap: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": Record<string, never>;
                "application/proto": string;
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorDetail"];
                };
            };
        };
    };
    pyroscope_pprof: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": Record<string, never>;
                "application/proto": string;
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorDetail"];
                };
            };
        };
    };
    pyroscope_span_profile: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": Record<string, never>;
                "application/proto": string;
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorDetail"];
                };
            };
        };
    };
    pyroscope_flame_graph: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": Record<string, never>;
                "application/proto": string;
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorDetail"];
                };
            };
        };
    };
    pyroscope_select_series: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": Record<string, never>;
                "application/proto": string;
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorDetail"];
                };
            };
        };
    };
    pyroscope_series: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": Record<string, never>;
                "application/proto": string;
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorDetail"];
                };
            };
        };
    };
    readyz: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "text/plain": string;
                };
            };
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "text/plain": string;
                };
            };
        };
    };
    pyroscope_recording_rules: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": Record<string, never>;
                "application/proto": string;
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorDetail"];
                };
            };
        };
    };
    pyroscope_settings: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": Record<string, never>;
                "application/proto": string;
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorDetail"];
                };
            };
        };
    };
    pyroscope_set_settings: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": Record<string, never>;
                "application/proto": string;
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ErrorDetail"];
                };
            };
        };
    };
    otlp_export: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": Record<string, never>;
                "application/x-protobuf": string;
            };
        };
        responses: {
            /** @description ExportProfilesServiceResponse */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description google.rpc.Status */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
        };
    };
}
