//! What a server and a collector say to each other about a capture on demand.

use serde::{Deserialize, Serialize};

/// How many hex digits a capture's id has.
pub const ID_DIGITS: usize = 12;
const MARK: &str = "@capture-";

/// All that a server can ask of a collector. It names no file, process or command.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = CaptureOrder))]
pub struct Order {
    pub id: String,
    pub service: String,
    /// `auto`, `wall`, or one of perf's generic names.
    pub event: String,
    /// In hertz.
    pub frequency: u32,
    pub seconds: u32,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = CaptureOrders))]
pub struct Orders {
    pub orders: Vec<Order>,
}

/// How one collector is getting on with an order.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = CaptureReport))]
pub struct Report {
    pub id: String,
    pub host: String,
    /// Tells the collectors of one host apart.
    pub collector: u32,
    pub stage: Stage,
    /// What the host's limits leave of the order's.
    pub seconds: u32,
    /// Likewise, in hertz. Null where it refused, or is too old to say.
    #[serde(default)]
    pub frequency: Option<u32>,
    pub samples: u32,
    /// Why it differs from the order, or why it failed.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = CaptureStage))]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Running,
    Done,
    Refused,
    Failed,
}

pub fn is_id(text: &str) -> bool {
    text.len() == ID_DIGITS && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// A capture's profiles are stored as a service of their own: every query works on them, and no
/// always-on total holds them.
pub fn result_service(service: &str, id: &str) -> String {
    format!("{service}{MARK}{id}")
}

/// The service that was captured, if `name` is that of a capture's result.
pub fn captured_service(name: &str) -> Option<&str> {
    name.rsplit_once(MARK).filter(|(_, id)| is_id(id)).map(|(service, _)| service)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_result_is_taken_for_one() {
        assert_eq!(captured_service(&result_service("a@capture-b", "0123456789ab")), Some("a@capture-b"));
        for name in ["shop", "shop@capture-", "shop@capture-service", "shop@capture-0123456789abc"] {
            assert_eq!(captured_service(name), None);
        }
    }
}
