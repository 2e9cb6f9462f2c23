//! The messages of `opentelemetry.proto.profiles.v1development`, less the fields that we do not read.
//! An index is a position in one of the dictionary's tables, whose first entry means "unset".

use crate::formats::wire::messages;

messages! {
    ExportRequest {
        1 resource_profiles: Vec<ResourceProfiles> [message, repeated],
        2 dictionary: Option<Dictionary> [message, optional],
    }
    ExportResponse {
        1 partial_success: Option<PartialSuccess> [message, optional],
    }
    /// With nothing rejected, the message is a warning.
    PartialSuccess {
        1 rejected_profiles: i64 [int64],
        2 error_message: String [string],
    }
    /// `google.rpc.Status`, the body of an error over HTTP.
    Status {
        1 code: i32 [int32],
        2 message: String [string],
    }

    ResourceProfiles {
        1 resource: Option<Resource> [message, optional],
        2 scope_profiles: Vec<ScopeProfiles> [message, repeated],
    }
    Resource {
        1 attributes: Vec<KeyValue> [message, repeated],
    }
    ScopeProfiles {
        1 scope: Option<Scope> [message, optional],
        2 profiles: Vec<Profile> [message, repeated],
    }
    Scope {
        1 name: String [string],
        3 attributes: Vec<KeyValue> [message, repeated],
    }
    Profile {
        1 sample_type: Option<ValueType> [message, optional],
        2 samples: Vec<Sample> [message, repeated],
        3 time_unix_nano: u64 [fixed64],
        4 duration_nano: u64 [uint64],
        5 period_type: Option<ValueType> [message, optional],
        6 period: i64 [int64],
        11 attribute_indices: Vec<i32> [int32, repeated],
    }
    ValueType {
        1 type_strindex: i32 [int32],
        2 unit_strindex: i32 [int32],
    }
    Sample {
        1 stack_index: i32 [int32],
        2 attribute_indices: Vec<i32> [int32, repeated],
        /// Not used, but before version 1.10 a list had this number, and that must fail to decode.
        3 link_index: i32 [int32],
        /// Observations, which add up.
        4 values: Vec<i64> [int64, repeated],
        5 timestamps_unix_nano: Vec<u64> [fixed64, repeated],
    }

    Dictionary {
        1 mapping_table: Vec<Mapping> [message, repeated],
        2 location_table: Vec<Location> [message, repeated],
        3 function_table: Vec<Function> [message, repeated],
        5 string_table: Vec<Vec<u8>> [bytes = "vec", repeated],
        6 attribute_table: Vec<Attribute> [message, repeated],
        7 stack_table: Vec<Stack> [message, repeated],
    }
    Mapping {
        1 memory_start: u64 [uint64],
        3 file_offset: u64 [uint64],
        4 filename_strindex: i32 [int32],
        5 attribute_indices: Vec<i32> [int32, repeated],
    }
    Stack {
        /// Leaf first.
        1 location_indices: Vec<i32> [int32, repeated],
    }
    Location {
        1 mapping_index: i32 [int32],
        2 address: u64 [uint64],
        /// The innermost inlined function first. Empty where the address has no symbol.
        3 lines: Vec<Line> [message, repeated],
        4 attribute_indices: Vec<i32> [int32, repeated],
    }
    Line {
        1 function_index: i32 [int32],
        2 line: i64 [int64],
    }
    Function {
        1 name_strindex: i32 [int32],
        2 system_name_strindex: i32 [int32],
        3 filename_strindex: i32 [int32],
        4 start_line: i64 [int64],
    }
    Attribute {
        1 key_strindex: i32 [int32],
        2 value: Option<AnyValue> [message, optional],
    }
    KeyValue {
        1 key: String [string],
        2 value: Option<AnyValue> [message, optional],
        3 key_strindex: i32 [int32],
    }
    /// At most one is set. Fractions, lists and bytes make no labels.
    AnyValue {
        1 string_value: Option<Vec<u8>> [bytes = "vec", optional],
        2 bool_value: Option<bool> [bool, optional],
        3 int_value: Option<i64> [int64, optional],
        8 string_value_strindex: Option<i32> [int32, optional],
    }
}
