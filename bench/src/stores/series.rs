//! The protobuf messages that Parca's and Pyroscope's uploads have in common.

use prost::Message;

use crate::fleet::PprofFile;

pub fn series_labels(file: &PprofFile) -> Vec<Label> {
    let mut labels = file.labels.clone();
    labels.insert("__name__".to_owned(), "process_cpu".to_owned());
    labels.insert("service_name".to_owned(), file.service.clone());
    labels.into_iter().map(|(name, value)| Label { name, value }).collect()
}

#[derive(Message)]
pub struct Label {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    value: String,
}

#[derive(Message)]
pub struct RawProfile {
    #[prost(bytes, tag = "1")]
    pub pprof: Vec<u8>,
}
