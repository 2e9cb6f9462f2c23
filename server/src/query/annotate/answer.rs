//! What the `annotate` route answers. Addresses are hex text, as the binary's symbol table has them.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::query::Total;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Annotation {
    pub function: String,
    /// Of the stacks that end in the function, in all its builds. Where a build is shown, of those that were
    /// sampled at its instructions: with the functions that were inlined into it.
    #[serde(rename = "self")]
    pub own: Total,
    /// Of the stacks that pass through it. Null unless `lines` are those of its frames.
    #[schema(required)]
    pub with_callees: Option<Total>,
    /// The part of `with_callees` in which it was only an inlined call.
    #[schema(required)]
    pub inlined: Option<Total>,
    /// What `lines` and `instructions` each add up to.
    pub annotated: Total,
    /// The build that is shown. Addresses and lines of different builds are never added up.
    #[schema(required)]
    pub build_id: Option<String>,
    #[schema(required)]
    pub architecture: Option<String>,
    /// Those in which it may have run, heaviest first.
    pub builds: Vec<AnnotatedBuild>,
    /// Whether samples may lie after the instruction that took the time.
    pub may_skid: bool,
    pub missing: Vec<Missing>,
    /// The function's own file first, and by line.
    pub lines: Vec<AnnotatedLine>,
    /// By address.
    pub instructions: Vec<AnnotatedInstruction>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct AnnotatedBuild {
    pub build_id: String,
    pub module: String,
    /// The values of the `version` label under which it ran.
    pub versions: Vec<String>,
    /// Of the function; null where the store cannot say where that is in this build.
    #[schema(required)]
    pub weight: Option<u128>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Missing {
    pub what: Lack,
    pub message: String,
    /// Of the files that would help.
    #[schema(required)]
    pub build_id: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Lack {
    Samples,
    Addresses,
    Names,
    Code,
    Lines,
    Sources,
    /// The text that is stored is newer than the binary.
    CompiledSources,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct AnnotatedLine {
    pub file: String,
    /// 0 for instructions and frames that belong to no line.
    pub line: u32,
    pub weight: u128,
    pub samples: u128,
    /// Of the stacks that pass through the line, each counted once. Null unless it is a line of frames.
    #[schema(required)]
    pub total_weight: Option<u128>,
    #[schema(required)]
    pub total_samples: Option<u128>,
    /// In a build, of the functions that were inlined at this line. It is in their own lines' `weight` too.
    pub inlined_weight: u128,
    /// False for a line that is only there to be read.
    pub has_code: bool,
    /// Null without the source.
    #[schema(required)]
    pub text: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct AnnotatedInstruction {
    pub address: String,
    /// Empty without the binary.
    pub text: String,
    pub weight: u128,
    pub samples: u128,
    /// The function's own line, then that of each call that was inlined there. Empty without lines.
    pub places: Vec<SourcePlace>,
    /// Where a direct jump or call leads.
    #[schema(required)]
    pub target: Option<String>,
    /// The function there, if it is another.
    #[schema(required)]
    pub target_function: Option<String>,
    pub is_jump_target: bool,
    /// Whether the instruction before it is not the one listed before it.
    pub follows_gap: bool,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct SourcePlace {
    pub function: String,
    pub file: String,
    pub line: u32,
}
