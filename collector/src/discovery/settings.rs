//! What a process says about itself. The rest of its environment is dropped here, unread.

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OwnSettings {
    pub service: Option<String>,
    pub version: Option<String>,
}

impl OwnSettings {
    /// Whether `parse` may have a use for this `NAME=value`.
    pub fn is_read(variable: &[u8]) -> bool {
        variable.starts_with(b"FLAMEKEEP_") || variable.starts_with(b"OTEL_")
    }

    /// Takes `/proc/PID/environ`.
    pub fn parse(environment: &[u8]) -> Self {
        let variable = |name: &str| {
            let mut entries = environment.split(|&byte| byte == 0);
            let value = entries.find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="))?;
            Some(String::from_utf8_lossy(value.trim_ascii()).into_owned()).filter(|value| !value.is_empty())
        };
        let attributes = variable("OTEL_RESOURCE_ATTRIBUTES").unwrap_or_default();
        let attribute = |name: &str| {
            let mut pairs = attributes.split(',').filter_map(|pair| pair.split_once('='));
            let (_, value) = pairs.find(|(key, value)| key.trim() == name && !value.trim().is_empty())?;
            Some(percent_encoding::percent_decode_str(value.trim()).decode_utf8_lossy().into_owned())
        };
        Self {
            service: variable("FLAMEKEEP_SERVICE")
                .or_else(|| variable("OTEL_SERVICE_NAME"))
                .or_else(|| attribute("service.name")),
            version: variable("FLAMEKEEP_VERSION").or_else(|| attribute("service.version")),
        }
    }
}
