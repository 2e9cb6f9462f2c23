//! Every list that can be had as CSV.

use super::Table;

const TABLE: Table = Table { route: "", name: "", columns: "", cores: "", has_steps: false };

/// A route's first is its default.
pub const TABLES: &[Table] = &[
    Table {
        route: "top",
        name: "functions",
        columns: "name module kind self total unit self_samples total_samples self_cost total_cost rate.unit",
        cores: "self_cost total_cost",
        ..TABLE
    },
    Table {
        route: "top/labels",
        name: "values",
        columns: "label value weight unit samples cost rate.unit",
        cores: "cost",
        ..TABLE
    },
    Table {
        route: "spans",
        name: "spans",
        columns: "span trace weight whole_weight unit samples from to url",
        ..TABLE
    },
    Table {
        route: "fleet/top",
        name: "functions",
        columns: "name module kind self total unit self_percent total_percent self_cost total_cost cost_unit \
                  service_count services.name",
        cores: "self_cost total_cost",
        ..TABLE
    },
    Table {
        route: "fleet",
        name: "services",
        columns: "name cost cost_unit hosts last_seen version previous_version comparison.verdict \
                  comparison.blamed_percent comparison.function",
        cores: "cost",
        ..TABLE
    },
    Table {
        route: "deployments",
        name: "deployments",
        columns: "version first_seen last_seen running current hosts instances cost instance_cost cost_unit \
                  comparison.base_version comparison.verdict comparison.blamed_percent comparison.function",
        cores: "cost instance_cost",
        ..TABLE
    },
    Table {
        route: "compare",
        name: "functions",
        columns: "name module verdict significant scope base expected target change.value change.low change.high \
                  cost_unit change_percent.value change_percent.low change_percent.high counterpart path",
        cores: "change.value",
        ..TABLE
    },
    Table {
        route: "counters",
        name: "readings",
        columns: "name value rate rate_unit share estimated",
        ..TABLE
    },
    Table { route: "counters", name: "series", columns: "times name values rates", has_steps: true, ..TABLE },
    Table {
        route: "timeline",
        name: "series",
        columns: "times value other weights unit samples rates rate_unit",
        has_steps: true,
        ..TABLE
    },
    Table {
        route: "annotate",
        name: "lines",
        columns: "file line weight total_weight unit samples text",
        ..TABLE
    },
    Table {
        route: "annotate",
        name: "instructions",
        columns: "address weight unit samples text target_function",
        ..TABLE
    },
    Table { route: "services", name: "services", columns: "name first_seen last_seen types.name", ..TABLE },
    Table { route: "labels", name: "labels", columns: "name instance truncated values", ..TABLE },
    Table {
        route: "findings",
        name: "findings",
        columns: "id service type state function module shape began last_seen before rise rise_low rise_high cost_unit \
                  share_percent label.name label.value",
        ..TABLE
    },
    Table {
        route: "fleet/growth",
        name: "functions",
        columns: "name module before after cost_unit service_count mostly_in.name",
        cores: "before after",
        ..TABLE
    },
    Table {
        route: "fleet/growth",
        name: "services",
        columns: "name before after cost_unit",
        cores: "before after",
        ..TABLE
    },
    Table { route: "collectors", name: "collectors", columns: "host last_heard troubles", ..TABLE },
    Table {
        route: "captures",
        name: "captures",
        columns: "id service created_at state event frequency seconds samples hosts.host hosts.state",
        ..TABLE
    },
    Table {
        route: "symbols",
        name: "builds",
        columns: "build_id name architecture symbols has_code bytes source_bytes last_used only_for",
        ..TABLE
    },
    Table {
        route: "symbols/missing",
        name: "modules",
        columns: "module build_id self total unit services",
        ..TABLE
    },
    Table { route: "status", name: "services", columns: "name bytes", ..TABLE },
    Table { route: "status", name: "retention", columns: "resolution_seconds keep_seconds oldest", ..TABLE },
    Table {
        route: "tokens",
        name: "tokens",
        columns: "grant.name grant.scopes grant.services created_at",
        ..TABLE
    },
];
